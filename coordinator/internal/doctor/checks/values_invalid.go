package checks

import (
	"github.com/furrow-dev/furrow/coordinator/internal/finding"
)

// ValuesInvalid is raised when a tenant's addon has values that its chart rejects.
const ValuesInvalid finding.Code = "ValuesInvalid"

func valuesInvalid() Check {
	return Check{Code: ValuesInvalid, Uses: []string{tenants, tenantAddons}, Look: func(in Input) []Suspect {
		return explained(in.addonFailures(valuesFault), "the addon's chart rejects its values, or does not render with them",
			"Correct the value that the message names. `helm template` with the same values repeats the error.")
	}}
}
