package checks

import (
	"time"

	"github.com/furrow-dev/furrow/coordinator/internal/doctor/survey"
	"github.com/furrow-dev/furrow/coordinator/internal/finding"
)

// TenantKubeconfigMissing is raised when a tenant's kubeconfig Secret does not exist.
const TenantKubeconfigMissing finding.Code = "TenantKubeconfigMissing"

func tenantKubeconfigMissing() Check {
	return Check{
		Code: TenantKubeconfigMissing, HoldOff: 10 * time.Minute, CausedBy: tenantCauses(), Uses: []string{tenants, survey.Kubeconfigs},
		Look: func(in Input) []Suspect {
			return gather(in.Tenants, func(t survey.Tenant) *Suspect {
				if t.Kubeconfig != survey.Absent || t.Deleting() {
					return nil
				}
				s := &Suspect{
					Subject: t.Key(), Scope: tenantScope(t), Summary: "the tenant is Ready, but its kubeconfig is gone",
					Facts:  []Fact{tenantFact(t), fact("Secret "+t.KubeconfigName(), "it does not exist in the tenant's namespace %q", t.Status.TenantNamespace)},
					Remedy: "Read the log of Deployment steward-controller in steward-system, which writes the Secret.",
				}
				if t.Status.Phase != "Ready" {
					s.Severity, s.Since, s.WaitingHelps = finding.Warning, phaseSince(t), true
					s.Summary, s.Remedy = "there is no kubeconfig yet, because the tenant is not Ready", "It appears once provisioning gets that far."
				}
				return s
			})
		},
	}
}
