package checks

import (
	"github.com/furrow-dev/furrow/coordinator/internal/doctor/survey"
	"github.com/furrow-dev/furrow/coordinator/internal/finding"
)

// TenantKubeconfigForbidden is raised when the credentials in use can see a Ready tenant but not its kubeconfig.
const TenantKubeconfigForbidden finding.Code = "TenantKubeconfigForbidden"

func tenantKubeconfigForbidden() Check {
	return Check{Code: TenantKubeconfigForbidden, Uses: []string{tenants}, Look: func(in Input) []Suspect {
		return gather(in.Tenants, func(t survey.Tenant) *Suspect {
			if t.Kubeconfig != survey.Forbidden || t.Status.Phase != "Ready" {
				return nil
			}
			return &Suspect{
				Severity: finding.Warning, Subject: t.Key(), Summary: "the tenant is Ready, but these credentials may not read its kubeconfig",
				Facts:  []Fact{tenantFact(t), fact("Secret "+t.KubeconfigName(), "reading it in namespace %s is forbidden", t.Status.TenantNamespace)},
				Remedy: "If you need it, ask for membership of the tenant's team, or the right to get that Secret.",
			}
		})
	}}
}
