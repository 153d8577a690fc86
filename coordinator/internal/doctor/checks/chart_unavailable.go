package checks

import (
	"github.com/furrow-dev/furrow/coordinator/internal/finding"
)

// ChartUnavailable is raised when a tenant's addon names a chart that cannot be had.
const ChartUnavailable finding.Code = "ChartUnavailable"

func chartUnavailable() Check {
	return Check{Code: ChartUnavailable, Uses: []string{tenants, tenantAddons}, Look: func(in Input) []Suspect {
		return explained(in.addonFailures(chartFault), "the addon's definition, repository, chart or version cannot be found",
			"Correct the AddonDefinition or the version, and check that the management cluster reaches the repository.")
	}}
}
