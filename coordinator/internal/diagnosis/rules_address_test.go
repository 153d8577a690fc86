package diagnosis

import (
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/furrow-dev/furrow/coordinator/internal/snapshot"
	"github.com/furrow-dev/furrow/coordinator/internal/spec"
)

const kubeVIPPod = "kube-system/kube-vip"

// dropVIP takes the VIP off every link, and out of every answer.
func (a *altered) dropVIP() {
	vip := a.Record.Spec.Network.VIP
	a.eachNode(func(n *snapshot.Node) {
		for _, links := range [][]snapshot.Link{n.Agent.Report.Links, n.Talos.Links} {
			for i := range links {
				links[i].Addresses = slices.DeleteFunc(links[i].Addresses, func(p netip.Prefix) bool { return p.Addr() == vip })
			}
		}
	})
	a.answers(vip)
}

// answers has every agent hear those MACs for the address.
func (a *altered) answers(address netip.Addr, macs ...string) {
	a.eachNode(func(n *snapshot.Node) {
		for i, probe := range n.Agent.Report.ARP {
			if probe.Address == address {
				n.Agent.Report.ARP[i].MACs = macs
			}
		}
	})
}

func (a *altered) mac(i int) string { return a.Record.Nodes[a.nodeName(i)].MAC }

func TestHealthyAddresses(t *testing.T) {
	testAlterations(t, []alteration{
		{name: "the gap of a failover", lasts: 25 * time.Second, change: (*altered).dropVIP},
		{name: "the overlap of a failover", lasts: 5 * time.Second, change: func(a *altered) { a.answers(a.Record.Spec.Network.VIP, a.mac(0), a.mac(1)) }},
		{name: "a speaker's failover", lasts: 20 * time.Second, change: func(a *altered) { a.answers(a.Record.Spec.Network.LoadBalancerPool.Start) }},
		{name: "our own nodes answer to a run that begins again", lasts: time.Minute, change: func(a *altered) {
			clear(a.Record.Steps)
			a.Snapshot.Kubernetes = snapshot.Kubernetes{}
		}},
		{name: "kube-vip's first pull", lasts: 2 * time.Minute, change: func(a *altered) {
			delete(a.Record.Steps, "vip")
			a.dropVIP()
			a.fail(kubeVIPPod, everyPod, "ContainerCreating", "")
			a.pods(kubeVIPPod, everyPod, func(p *snapshot.Pod) { p.Restarts = 0 })
		}},
	})
}

func TestAddressFaults(t *testing.T) {
	const stranger = "3c:ec:ef:00:00:01"
	testAlterations(t, []alteration{
		{name: "kube-vip crashes everywhere", lasts: time.Hour, want: VIPUnclaimed, says: "does not stay up", change: func(a *altered) {
			a.dropVIP()
			a.fail(kubeVIPPod, everyPod, "CrashLoopBackOff", "")
		}},
		{name: "Talos elects no holder", lasts: time.Hour, want: VIPUnclaimed, says: "Talos's election", change: func(a *altered) {
			a.Record.Spec.Network.VIPMode = spec.TalosVIP
			a.dropVIP()
		}},
		{name: "two of Talos's holders", lasts: time.Hour, want: VIPSplitBrain, says: "lost etcd", change: func(a *altered) {
			a.Record.Spec.Network.VIPMode = spec.TalosVIP
			a.answers(a.Record.Spec.Network.VIP, a.mac(0), a.mac(1))
		}},
		{name: "kube-vip's image is missing", lasts: time.Hour, want: ImagePullFailed, change: func(a *altered) {
			a.dropVIP()
			a.fail(kubeVIPPod, everyPod, "ImagePullBackOff", "401 Unauthorized")
			a.pods(kubeVIPPod, everyPod, func(p *snapshot.Pod) { p.Restarts = 0 })
		}},
		{name: "only a stranger has the VIP", lasts: time.Hour, want: VIPConflict, says: stranger, change: func(a *altered) {
			a.dropVIP()
			a.answers(a.Record.Spec.Network.VIP, stranger)
		}},
		{name: "DHCP hands out the VIP", lasts: time.Hour, want: VIPConflict, says: "DHCP gave the VIP", change: func(a *altered) {
			name := a.nodeName(4)
			vm, node := a.Snapshot.Harvester.VMs[name], a.Record.Nodes[name]
			vm.Addresses, node.Address, node.ConfiguredAddress = []netip.Addr{a.Record.Spec.Network.VIP}, netip.Addr{}, netip.Addr{}
			a.Snapshot.Harvester.VMs[name], a.Record.Nodes[name] = vm, node
			delete(a.Snapshot.Nodes, name)
		}},
		{name: "a stranger on a spare pool address", lasts: time.Hour, says: "would hand it out", change: func(a *altered) {
			a.answers(a.Record.Spec.Network.LoadBalancerPool.End, stranger)
		}},
		{name: "silence with no excluding label", lasts: time.Minute, want: ServiceNotAnnounced, says: "is still open", change: func(a *altered) {
			a.answers(a.Record.Spec.Network.LoadBalancerPool.Start)
		}},
	})
}
