package diagnosis

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/furrow-dev/furrow/coordinator/internal/finding"
)

// VIPSplitBrain is raised when two of our nodes hold the VIP.
const VIPSplitBrain finding.Code = "VIPSplitBrain"

func vipSplitBrain() Rule {
	// The old holder's last report can outlast a failover by a few seconds.
	return Rule{Code: VIPSplitBrain, HoldOff: 8 * time.Second, CausedBy: []finding.Code{NodeDown, NodeIsolated, EtcdSplit}, Check: func(in Input) []Suspicion {
		vip, holders, leader := in.Spec.Network.VIP, in.claimants, in.Kubernetes.VIPLeaseHolder
		if len(holders) < 2 {
			return nil
		}
		f := finding.Finding{Severity: finding.Blocker, Subject: vip.String(), Summary: strings.Join(holders, " and ") + " hold the VIP at once"}
		for _, name := range holders {
			f.Evidence = append(f.Evidence, in.claimEvidence(name))
		}
		f.Evidence = append(f.Evidence, in.vipLease())
		if in.talosHoldsVIP() {
			f.Remedy = "A node that has lost etcd gives the VIP up within a minute. If it stays, reboot the holder on which `talosctl etcd status` fails."
			return []Suspicion{{Finding: f}}
		}
		wrong := "each node that lacks the lease"
		if in.Kubernetes.Answering && slices.Contains(holders, leader) {
			f.Summary += fmt.Sprintf(", and only %s has the lease", leader)
			wrong = strings.Join(slices.DeleteFunc(holders, func(name string) bool { return name == leader }), " and ")
		}
		f.Remedy = "Delete the kube-vip pod on " + wrong + ", and reboot the node if the address stays."
		return []Suspicion{{Finding: f}}
	}}
}

func (in Input) claimEvidence(name string) finding.Evidence {
	vip, node := in.Spec.Network.VIP, in.Node(name)
	switch {
	case !in.HoldsVIP(node):
		return finding.Seen("the other agents", in.Now, "%s answers ARP for %s from %s", name, vip, node.Record.MAC)
	case node.Agent.Connected:
		return finding.Seen("agent of "+name, node.Agent.ReportedAt, "%s has %s on a link", name, vip)
	}
	return finding.Seen("talos of "+name, node.Talos.ObservedAt, "%s has %s on a link", name, vip)
}
