package checks

import (
	"slices"
	"time"

	"github.com/furrow-dev/furrow/coordinator/internal/doctor/survey"
	"github.com/furrow-dev/furrow/coordinator/internal/finding"
)

// TenantPoolMissing is raised when a tenant has no addresses for its own LoadBalancer Services.
const TenantPoolMissing finding.Code = "TenantPoolMissing"

func tenantPoolMissing() Check {
	return Check{
		Code: TenantPoolMissing, HoldOff: 10 * time.Minute, CausedBy: []finding.Code{ChartUnavailable, ValuesInvalid}, Uses: []string{tenants},
		Look: func(in Input) []Suspect { return gather(in.Tenants, in.poollessTenant) },
	}
}

func (in Input) poollessTenant(t survey.Tenant) *Suspect {
	s := &Suspect{
		Subject: t.Key(), Scope: tenantScope(t), Since: phaseSince(t), Facts: []Fact{tenantFact(t)},
		Remedy: "Set spec.networking.loadBalancerPool, or give the ProviderConfig a NetworkPool with free addresses.",
	}
	network := t.Status.Conditions.Get("NetworkReady")
	config, _ := byKey(in.ProviderConfigs, "butler-system/"+t.Spec.ProviderConfigRef.Name)
	if named, ok := byKey(in.ProviderConfigs, t.Spec.ProviderConfigRef.From(t.Object)); ok {
		config = named
	}
	// A cloud has load balancers of its own.
	cloud := slices.Contains([]string{"aws", "azure", "gcp"}, config.Spec.Provider)
	switch {
	case t.Deleting() || t.Status.Phase == "Ready" || cloud:
		return nil
	case network.Status == "False":
		s.Summary = "the tenant has not been allocated its addresses"
		s.addCondition("TenantCluster "+t.Key(), t.Status.Conditions, network.Type)
	case t.Status.Phase == "Installing" && t.Spec.Networking.LoadBalancerPool.Start == "" && t.Status.LBAllocationRef.Name == "":
		s.Summary = "the tenant's MetalLB has no address pool, so addons wait for a LoadBalancer address until they time out"
		s.Facts = append(s.Facts, fact("TenantCluster "+t.Key(), "it has neither spec.networking.loadBalancerPool nor status.lbAllocationRef"))
	default:
		return nil
	}
	for _, pool := range in.NetworkPools {
		s.Facts = append(s.Facts, fact("NetworkPool "+pool.Key(), "%d of %d addresses are free", pool.Status.AvailableIPs, pool.Status.TotalIPs))
	}
	for _, failure := range in.addonFailures(timeoutFault) {
		if failure.Scope == s.Scope {
			s.Since, s.Facts = time.Time{}, append(s.Facts, failure.Facts...)
		}
	}
	return s
}
