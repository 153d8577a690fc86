package checks

import (
	"slices"

	"github.com/furrow-dev/furrow/coordinator/internal/finding"
)

// TenantAddonFailed is raised when a tenant's addon fails for a reason other than its chart or values.
const TenantAddonFailed finding.Code = "TenantAddonFailed"

func tenantAddonFailed() Check {
	return Check{
		Code: TenantAddonFailed, CausedBy: planeCauses(), Uses: []string{tenants, tenantAddons},
		Look: func(in Input) []Suspect {
			// A missing pool explains a timeout, and no other failure.
			poolless := gather(in.Tenants, in.poollessTenant)
			timeouts := slices.DeleteFunc(in.addonFailures(timeoutFault), func(failure Suspect) bool {
				return slices.ContainsFunc(poolless, func(s Suspect) bool { return s.Scope == failure.Scope })
			})
			return explained(append(timeouts, in.addonFailures(otherFault)...), "the addon does not install",
				"Look at its pods and Services in the tenant, and at the log of Deployment butler-controller in butler-system.")
		},
	}
}
