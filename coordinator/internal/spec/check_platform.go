package spec

import (
	"fmt"
	"reflect"
)

// checkPlatform checks the settings of Butler's platform, and says that they are not acted on.
func (r *reader) checkPlatform(s Spec) {
	a := s.Addons
	for _, part := range []struct {
		path, name string
		wanted     bool
	}{
		{"addons.gitOps", "Flux", isSet(a.GitOps) && a.GitOps.Type != None},
		{"addons.capi", "Cluster API", isSet(a.CAPI) && !a.CAPI.disabled()},
		{"addons.butlerController", "the Butler controller", isSet(a.ButlerController) && !a.ButlerController.disabled()},
		{"addons.console", "the Butler console, nor the Butler controller, Steward and Cluster API behind it", isSet(a.Console) && !a.Console.disabled()},
		{"controlPlaneExposure", "Steward", isSet(s.ControlPlaneExposure)},
		{"multiTenancyMode", "the Butler controller", isSet(s.MultiTenancyMode)},
		{"networkPool", "the Butler controller", isSet(s.NetworkPool)},
		{"providerNetwork", "the Butler controller", isSet(s.ProviderNetwork)},
	} {
		if part.wanted {
			r.note(part.path, "not installed: this version of Furrow does not install %s; the cluster is built without it", part.name)
		}
	}
	r.checkExposure(s.ControlPlaneExposure)
	r.checkNetworkPool(s.NetworkPool, s.Network)
}

func isSet[T any](v T) bool { return !reflect.ValueOf(v).IsZero() }

func (c Component) disabled() bool { return c.Enabled != nil && !*c.Enabled }

func (r *reader) checkExposure(e Exposure) {
	const hostname, gateway = "controlPlaneExposure.hostname", "controlPlaneExposure.gatewayRef"
	if (e.Mode == "Ingress" || e.Mode == "Gateway") && e.Hostname == "" && r.sound(hostname) {
		r.fail(hostname, "is missing, and mode %s needs it; set it to the tenants' domain, such as *.k8s.example.com", e.Mode)
	}
	if e.Mode == "Gateway" && e.GatewayRef == "" && r.sound(gateway) {
		r.fail(gateway, "is missing, and mode Gateway needs it; set it to the Gateway's namespace/name")
	}
}

func (r *reader) checkNetworkPool(pool NetworkPool, n Network) {
	for i, reserved := range pool.Reserved {
		inside := pool.CIDR.Contains(reserved.CIDR.Addr()) && reserved.CIDR.Bits() >= pool.CIDR.Bits()
		if pool.CIDR.IsValid() && reserved.CIDR.IsValid() && !inside {
			r.fail(fmt.Sprintf("networkPool.reserved[%d].cidr", i), "%s is not inside networkPool.cidr (%s); correct or remove it", reserved.CIDR, pool.CIDR)
		}
	}
	const path = "networkPool.tenantAllocation"
	tenants := Range{Start: pool.TenantAllocation.Start, End: pool.TenantAllocation.End}
	if tenants == (Range{}) || !r.checkRange(path, tenants) {
		return
	}
	if pool.CIDR.IsValid() && (!pool.CIDR.Contains(tenants.Start) || !pool.CIDR.Contains(tenants.End)) {
		r.fail(path, "%s is not inside networkPool.cidr (%s); narrow it", tenants, pool.CIDR)
	}
	// Reserved networks may keep these from tenants, so an overlap alone is not an error.
	if tenants.Contains(n.VIP) || tenants.Contains(n.LoadBalancerPool.Start) || n.LoadBalancerPool.Contains(tenants.Start) {
		r.note(path, "%s overlaps this cluster's VIP or load balancer pool; move it, or cover them in networkPool.reserved", tenants)
	}
}
