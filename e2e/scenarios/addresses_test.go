//go:build e2e

package scenarios

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/furrow-dev/furrow/e2e/internal/labtest"
	"github.com/furrow-dev/furrow/e2e/internal/operator"
)

const (
	addressOfIngress    = "10.40.0.240"
	addressExcludeLabel = "node.kubernetes.io/exclude-from-external-load-balancers"
)

// TestAddressesInTheDHCPRange has a node lease a pool address, so that it never gets a config.
func TestAddressesInTheDHCPRange(t *testing.T) {
	chain := startAddonChain(t, "single-node", nil, "network.loadBalancerPool: {start: 10.40.0.100, end: 10.40.0.199}")
	chain.expect(addonFault{
		name: "pool", code: "PoolConflict", says: "DHCP gave " + chain.cluster.ControlPlane(0) + " the address 10.40.0.1",
		mentions: []string{"with MAC"}, cause: addonAfterEvent("address-assigned", ""),
	})
}

// TestAddressesOfOneNode takes one node through the faults of its VIP and its pool, and on to Ready.
func TestAddressesOfOneNode(t *testing.T) {
	const deadline = 20 * time.Second
	chain := startAddonChain(t, "single-node", []string{"talos-call-held=Bootstrap", addonBrakeFault},
		append(addonHoldOffs("VIPUnclaimed", "ServiceNotAnnounced"), addonBrakeSetting, "diagnosis.deadlines.etcd: "+deadline.String(),
			"network.loadBalancerPool: {start: "+addressOfIngress+", end: "+addressOfIngress+"}")...)
	lab := chain.cluster.Lab
	chain.expect(addonFault{
		name: "a call that never returns", code: "StepStalled", holdOff: deadline, cause: addonAfterEvent("talos-call-held", ""),
		says: "for etcd to start", mentions: []string{"last proven: step config/", "unknown: nothing is heard from the Kubernetes API"},
	})
	chain.expect(addonFault{name: "a stranger on the VIP", code: "VIPConflict", says: strangerMAC, cause: addonSwap("", "address-taken="+singleVIP)})
	chain.expect(addonFault{
		name: "a stranger in the pool", code: "PoolConflict", says: strangerMAC + ", answers for " + addressOfIngress,
		cause: addonSwap("address-taken="+singleVIP, "address-taken="+addressOfIngress),
	})
	lab.ClearFault("talos-call-held")
	addressPoolFaults(chain)
	chain.expect(addonFault{
		name: "a stranger on the ingress's address", code: "PoolConflict", says: "the address of Service traefik/traefik",
		cause: addonSwap("", "address-taken="+addressOfIngress),
	})
	lab.ClearFault("address-taken")
	chain.cleared()
	chain.expect(addonFault{
		name: "kube-vip gets no lease", code: "VIPUnclaimed", holdOff: addonHoldOff, says: "no node holds the VIP",
		mentions: []string{"error retrieving resource lock"}, cause: func(c *operator.Cluster) {
			c.Lab.AddFault("kube-vip-never-claims")
			c.Lab.AwaitEvent(operator.Patience, "vip-released", "")
		},
	})
	lab.ClearFault("kube-vip-never-claims")
	chain.cleared()
	lab.ClearFault(addonBrakeFault)
	chain.complete()
}

func addressPoolFaults(chain *addonChain) {
	cluster := chain.cluster
	cluster.AwaitStep("vip")
	if waiting := cluster.AwaitStep("cilium").Step("metallb").WaitingFor; waiting != "the load balancer pool to be free" {
		chain.t.Errorf("with a stranger in the pool, MetalLB waits for %q", waiting)
	}
	chain.expect(addonFault{
		name: "no address left", code: "PoolExhausted", says: "traefik/traefik gets no address",
		mentions: []string{addressOfIngress + " is assigned to Service default/earlier"}, cause: func(c *operator.Cluster) {
			c.Kubectl("create", "service", "loadbalancer", "earlier", "--tcp=80")
			c.Lab.ClearFault("address-taken")
			c.Await("Traefik's Service", func(r operator.Report) bool { return strings.Contains(r.Step("traefik").WaitingFor, "traefik/traefik") })
		},
	})
	chain.expect(addonFault{
		name: "announced on no link", code: "ServiceNotAnnounced", holdOff: addonHoldOff, says: addressOfIngress, mentions: []string{"it is open whether"},
		cause: func(c *operator.Cluster) {
			addressAdvertiseOn(c, `["eth9"]`)
			c.Kubectl("delete", "service", "earlier")
			c.Await("Traefik's pods", func(r operator.Report) bool { return r.Step("traefik").WaitingFor == "its address to answer" })
		},
	})
	addressAdvertiseOn(cluster, "null")
	chain.cleared()
	cluster.AwaitStep("traefik")
}

func addressAdvertiseOn(c *operator.Cluster, links string) {
	c.Kubectl("-n", "metallb-system", "patch", "l2advertisement", "default", "--type=merge", "-p", `{"spec":{"interfaces":`+links+`}}`)
}

// TestAddressesOfSeveralNodes has what only peers can see, and the healthy states that look like it.
func TestAddressesOfSeveralNodes(t *testing.T) {
	chain := startAddonChain(t, "ha", []string{addonBrakeFault},
		addonBrakeSetting, "cluster.workers.replicas: 1", "cluster.workers.extraDisks: null", "addons.storage.type: none")
	cluster, lab, worker := chain.cluster, chain.cluster.Lab, chain.cluster.Worker(0)
	report := cluster.Await("all but cert-manager", func(r operator.Report) bool {
		return !slices.ContainsFunc(r.Steps, func(s operator.Step) bool {
			return s.State != "done" && s.State != "pending" && s.Name != "cert-manager"
		}) &&
			r.Step("traefik").State == "done" && addressHolder(r) != ""
	})
	chain.stage("a failover, a resumed run and an address that ignores ping", func(t *testing.T, c *operator.Cluster) {
		addressesStayHealthy(t, c, chain, addressHolder(report))
	})
	chain.run = cluster.Up()

	chain.expect(addonFault{
		name: "split brain", code: "VIPSplitBrain", says: "hold the VIP at once, and only " + addressHolder(cluster.Await("the VIP's holder",
			func(r operator.Report) bool { return addressHolder(r) != "" })) + " has the lease",
		cause: func(c *operator.Cluster) {
			now := time.Now()
			c.Lab.AddFault("kube-vip-split-brain")
			addonAwaitNext(c, now, "vip-claimed")
		},
	})
	lab.ClearFault("kube-vip-split-brain")
	chain.cleared()
	chain.expect(addonFault{
		name: "one node misses announcements", code: "GratuitousARPFiltered", warning: true, says: "do not reach " + worker + ",",
		mentions: []string{"does hear them"}, cause: addonSwap("", "gratuitous-arp-filtered="+worker),
	})
	chain.expect(addonFault{
		name: "all miss announcements", code: "GratuitousARPFiltered", warning: true, says: "no node hears them",
		mentions: []string{worker}, cause: addonSwap("", "gratuitous-arp-filtered"),
	})
	lab.ClearFault("gratuitous-arp-filtered")
	chain.cleared()
	chain.expect(addonFault{name: "every node excluded", code: "ServiceNotAnnounced", says: addressExcludeLabel, mentions: []string{addressOfIngress},
		cause: func(c *operator.Cluster) { c.Kubectl("label", "node", worker, addressExcludeLabel+"=") }})
	cluster.Kubectl("label", "node", worker, addressExcludeLabel+"-")
	chain.cleared()
	lab.ClearFault(addonBrakeFault)
	chain.complete()
}

func addressHolder(r operator.Report) string {
	if i := slices.IndexFunc(r.Nodes, func(n operator.Node) bool { return n.HoldsVIP }); i >= 0 {
		return r.Nodes[i].Name
	}
	return ""
}

// addressesStayHealthy ends with the chain's run killed.
func addressesStayHealthy(t *testing.T, c *operator.Cluster, chain *addonChain, holder string) {
	c.Lab.AddFault("kube-vip-never-claims=" + holder)
	began := time.Now()
	moved := c.Await("the VIP to move", func(r operator.Report) bool { return addressHolder(r) != "" && addressHolder(r) != holder })
	t.Logf("the VIP went from %s to %s in %s", holder, addressHolder(moved), time.Since(began).Round(100*time.Millisecond))
	if released := named(c.Lab, "vip-released"); len(released) == 0 || released[len(released)-1].Subject != holder {
		t.Errorf("the lab saw the releases %v, want the last from %s", released, holder)
	}
	c.Lab.ClearFault("kube-vip-never-claims")
	chain.run.Kill()

	resumed := c.Up()
	c.Await("every agent", func(r operator.Report) bool {
		return !slices.ContainsFunc(r.Nodes, func(n operator.Node) bool { return !n.Agent.Connected })
	})
	c.Lab.MustRun(labtest.Workstation, "curl", "--silent", "--noproxy", "*", "--output", filepath.Join(c.Lab.Home(), "ingress"), "http://"+addressOfIngress)
	if links := c.Lab.MustRun(c.Worker(0), "ip", "address"); strings.Contains(links, addressOfIngress) {
		t.Errorf("the ingress's address is on a link, where it would answer a ping:\n%s", links)
	}
	c.Record("Healthy")
	resumed.Kill()
	if shown := append(chain.run.BlockersShown(), resumed.BlockersShown()...); len(shown) > 0 {
		t.Errorf("healthy runs showed the blockers %v", shown)
	}
}
