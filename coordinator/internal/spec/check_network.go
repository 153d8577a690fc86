package spec

import "net/netip"

const (
	podsKey        = "network.podCIDR"
	servicesKey    = "network.serviceCIDR"
	vipKey         = "network.vip"
	poolKey        = "network.loadBalancerPool"
	addressPoolKey = "addons.loadBalancer.addressPool"
)

func (r *reader) resolveNetwork(doc *document) {
	n := &doc.Network
	r.checkCIDRs(*n, doc.Cluster.size())
	r.checkMTU(*n)
	poolPath := r.resolvePool(doc)
	pool := n.LoadBalancerPool
	if !n.VIP.IsValid() && doc.Cluster.ControlPlane.Replicas > 1 {
		r.note(vipKey, "is unset, so the API is reached at the first control plane's own address and is lost with that machine; "+
			"set it to a free address on the VM network")
	}
	if pool.Contains(n.VIP) {
		r.fail(vipKey, "%s is inside the load balancer pool %s, so a Service could take it; move it out of the pool", n.VIP, pool)
	}
	for _, inner := range []struct {
		key    string
		prefix netip.Prefix
	}{{podsKey, n.PodCIDR}, {servicesKey, n.ServiceCIDR}} {
		if inner.prefix.Contains(n.VIP) {
			r.fail(vipKey, "%s is inside %s (%s); choose a %[2]s that is apart from the VM network", n.VIP, inner.key, inner.prefix)
		}
		if pool.overlaps(inner.prefix) {
			r.fail(poolPath, "%s overlaps %s (%s); choose a %[2]s that is apart from the VM network", pool, inner.key, inner.prefix)
		}
	}
}

func (r Range) overlaps(prefix netip.Prefix) bool {
	return prefix.IsValid() && (prefix.Contains(r.Start) || r.Contains(prefix.Addr()))
}

func (r *reader) checkCIDRs(n Network, nodes int) {
	if n.PodCIDR.Overlaps(n.ServiceCIDR) {
		blamed := servicesKey
		if _, written := r.places[servicesKey]; !written {
			blamed = podsKey
		}
		r.fail(blamed, "the pod network %s overlaps the Service network %s; choose networks that are apart, such as 10.244.0.0/16 and 10.96.0.0/12",
			n.PodCIDR, n.ServiceCIDR)
	}
	if !n.PodCIDR.IsValid() || nodes > maxNodes {
		return
	}
	const nodeBits = 24
	needed := nodeBits
	for 1<<(nodeBits-needed) < nodes {
		needed--
	}
	if n.PodCIDR.Bits() > needed {
		r.fail(podsKey, "%s is too small for %d nodes, as each takes a /%d; use a /%d or larger network", n.PodCIDR, nodes, nodeBits, needed)
	}
}

func (r *reader) checkMTU(n Network) {
	const ethernet = 1500
	switch {
	case n.MTU > ethernet && !n.JumboFrames && r.sound("network.jumboFrames"):
		r.fail("network.mtu", "%d is above %d; lower it, or set network.jumboFrames to true if every switch on the way carries it", n.MTU, ethernet)
	case n.MTU <= ethernet && n.JumboFrames:
		r.note("network.jumboFrames", "has no effect: it only allows an MTU above %d; set network.mtu too", ethernet)
	}
}

// resolvePool leaves the pool whole and in order, or empty. It returns the key that the pool came from.
func (r *reader) resolvePool(doc *document) (path string) {
	pool := &doc.Network.LoadBalancerPool
	path = poolKey
	switch {
	case doc.addressPool.IsZero():
	case *pool == Range{}:
		*pool, path = doc.addressPool, addressPoolKey
		r.note(addressPoolKey, "is deprecated; write %s with start: %s and end: %s", poolKey, pool.Start, pool.End)
	default:
		r.note(addressPoolKey, "has no effect: %s wins over it; remove it", poolKey)
	}
	switch wanted := doc.Addons.LoadBalancer.Type != None; {
	case *pool == Range{}:
		if wanted {
			r.note(poolKey, "is unset, so MetalLB is not installed and Services of type LoadBalancer get no address; "+
				"set start and end, or set addons.loadBalancer.type to none")
		}
	case !r.checkRange(path, *pool):
		*pool = Range{}
	case !wanted:
		r.note(path, "has no effect: addons.loadBalancer.type is none; remove it, or set that to metallb")
		*pool = Range{}
	}
	return path
}

// checkRange reports whether a range of which at least one end is written has both, in order.
func (r *reader) checkRange(path string, addresses Range) bool {
	switch {
	case !r.sound(path+".start", path+".end"):
	case !addresses.Start.IsValid():
		r.fail(path+".start", "is missing; set it to the range's first address")
	case !addresses.End.IsValid():
		r.fail(path+".end", "is missing; set it to the range's last address")
	case addresses.End.Less(addresses.Start):
		r.fail(path, "is reversed: start %s comes after end %s; swap them", addresses.Start, addresses.End)
	default:
		return true
	}
	return false
}
