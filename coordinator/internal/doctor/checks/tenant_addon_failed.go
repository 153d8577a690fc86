package checks

import (
	"github.com/furrow-dev/furrow/coordinator/internal/finding"
)

// TenantAddonFailed is raised when a tenant's addon fails for a reason other than its chart or values.
const TenantAddonFailed finding.Code = "TenantAddonFailed"

func tenantAddonFailed() Check {
	return Check{
		Code: TenantAddonFailed, CausedBy: append(planeCauses(), TenantPoolMissing), Uses: []string{tenants, tenantAddons},
		Look: func(in Input) []Suspect {
			return explained(in.addonFailures(timeoutFault, otherFault), "the addon does not install",
				"Look at its pods and Services in the tenant, and at the log of Deployment butler-controller in butler-system.")
		},
	}
}
