package diagnosis

import (
	"net/netip"
	"slices"

	"github.com/furrow-dev/furrow/coordinator/internal/finding"
	"github.com/furrow-dev/furrow/coordinator/internal/situation"
	"github.com/furrow-dev/furrow/coordinator/internal/spec"
)

func addressRules() []Rule {
	return []Rule{
		vipWrongSubnet(),
		vipConflict(),
		vipUnclaimed(),
		vipSplitBrain(),
		gratuitousARPFiltered(),
		poolConflict(),
		poolExhausted(),
		serviceNotAnnounced(),
	}
}

func strangerEvidence(strangers []situation.Stranger) []finding.Evidence {
	evidence := make([]finding.Evidence, len(strangers))
	for i, stranger := range strangers {
		evidence[i] = finding.Seen("agent of "+stranger.SeenBy, stranger.SeenAt,
			"%s answers ARP for %s, and no node of this cluster has that MAC", stranger.MAC, stranger.Address)
	}
	return firstFew(evidence)
}

// unanswered has a line for each agent that has probed the address and heard nobody.
func (in Input) unanswered(address netip.Addr) []finding.Evidence {
	var evidence []finding.Evidence
	for _, node := range in.Nodes {
		if probe, _ := node.Agent.Report.Probed(address); node.HasProbed(address) && len(probe.MACs) == 0 {
			evidence = append(evidence, finding.Seen("agent of "+node.Name, node.Agent.ReportedAt, "no other machine answers ARP for %s", address))
		}
	}
	return firstFew(evidence)
}

// leasedFrom finds a new node whose only address is a reserved one, which only DHCP can have given it.
func (in Input) leasedFrom(reserved func(netip.Addr) bool) (situation.Node, netip.Addr, bool) {
	for _, node := range in.Nodes {
		if i := slices.IndexFunc(node.VM.Addresses, reserved); i >= 0 && node.VM.Ours && !node.Address.IsValid() {
			return node, node.VM.Addresses[i], true
		}
	}
	return situation.Node{}, netip.Addr{}, false
}

func (in Input) leaseEvidence(node situation.Node, address netip.Addr) []finding.Evidence {
	return []finding.Evidence{finding.Seen(sourceHarvester, in.Harvester.ObservedAt,
		"%s, with MAC %s, has the address %s before it has any config", node.Name, node.Record.MAC, address)}
}

// vipClaimants names the nodes that have the VIP on a link, or that an agent hears answering for it.
func (in Input) vipClaimants() []string {
	var names []string
	for _, node := range in.Nodes {
		if in.HoldsVIP(node) {
			names = append(names, node.Name)
		}
		probe, _ := node.Agent.Report.Probed(in.Spec.Network.VIP)
		for _, mac := range probe.MACs {
			if name, ours := in.NodeWithMAC(mac); ours && node.Agent.Connected {
				names = append(names, name)
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (in Input) talosHoldsVIP() bool { return in.Spec.Network.VIPMode == spec.TalosVIP }

// vipLease says who has kube-vip's lease, or why that is unknown.
func (in Input) vipLease() finding.Evidence {
	switch k := in.Kubernetes; {
	case in.talosHoldsVIP():
		return finding.Seen("cluster file", in.Now, "network.vipMode is talos, so the control planes elect the holder through etcd")
	case !k.Answering:
		return in.fromKubernetes("who holds kube-vip's lease is unknown: the API does not answer")
	case k.VIPLeaseHolder == "":
		return in.fromKubernetes("nobody holds kube-vip's lease")
	default:
		return in.fromKubernetes("kube-vip's lease names %s", k.VIPLeaseHolder)
	}
}

// firstFew keeps a finding readable on a large cluster.
func firstFew(evidence []finding.Evidence) []finding.Evidence {
	const most = 6
	return slices.Clip(evidence[:min(most, len(evidence))])
}
