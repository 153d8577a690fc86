package checks

import (
	"cmp"
	"slices"
	"time"

	"github.com/furrow-dev/furrow/coordinator/internal/doctor/survey"
	"github.com/furrow-dev/furrow/coordinator/internal/finding"
)

// TenantStalled is raised when a tenant, or a control plane without one, is not Ready and no other check explains it.
const TenantStalled finding.Code = "TenantStalled"

func tenantStalled() Check {
	return Check{
		Code: TenantStalled, HoldOff: 20 * time.Minute, Fallback: true,
		CausedBy: append(tenantCauses(), ProviderCrashLooping, ProviderDependencyMissing),
		Uses:     []string{tenants, stewardPlanes, kamajiPlanes},
		Look: func(in Input) []Suspect {
			stalled := gather(in.Tenants, in.stalledTenant)
			return append(stalled, gather(in.waitingPlanes(), func(plane survey.ControlPlane) *Suspect {
				if slices.ContainsFunc(stalled, func(s Suspect) bool { return s.Scope == plane.Key() }) {
					return nil
				}
				s := &Suspect{
					Subject: plane.Key(), Scope: plane.Key(), Since: plane.CreatedAt, Facts: []Fact{planeFact(plane)},
					Summary: "the control plane does not serve, and no known cause fits",
					Remedy:  "Read the logs of its pods, and of the Steward or Kamaji controller.",
				}
				if d, ok := byKey(in.Deployments, plane.Key()); ok {
					s.Since, s.Facts = cmp.Or(d.Status.Conditions.Get("Available").Since, s.Since), append(s.Facts, in.workloadFacts(d)...)
				}
				return s
			})...)
		},
	}
}

func (in Input) stalledTenant(t survey.Tenant) *Suspect {
	if t.Deleting() || slices.Contains([]string{"Ready", "Updating", "Deleting"}, t.Status.Phase) {
		return nil
	}
	s := &Suspect{
		Subject: t.Key(), Scope: tenantScope(t), Since: phaseSince(t), Summary: "the tenant is not Ready, and no known cause fits",
		Facts:  []Fact{tenantFact(t), fact("TenantCluster "+t.Key(), "%d of %d workers are ready", t.Status.WorkerNodesReady, t.Status.WorkerNodesDesired)},
		Remedy: "Start from the conditions above, and the log of Deployment butler-controller in butler-system.",
	}
	if t.Status.Phase == "Failed" {
		s.Since = time.Time{}
	}
	for _, c := range t.Status.Conditions {
		if c.Status == "False" {
			s.Facts = append(s.Facts, fact("TenantCluster "+t.Key(), "%s", c))
		}
	}
	if plane, ok := byKey(in.ControlPlanes, s.Scope); ok {
		s.Facts = append(s.Facts, planeFact(plane))
	}
	return s
}
