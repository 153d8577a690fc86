package diagnosis

import (
	"time"

	"github.com/furrow-dev/furrow/coordinator/internal/finding"
	"github.com/furrow-dev/furrow/coordinator/internal/situation"
	"github.com/furrow-dev/furrow/coordinator/internal/snapshot"
	"github.com/furrow-dev/furrow/coordinator/internal/steps"
)

// NodeDown is raised for a node that nobody hears.
const NodeDown finding.Code = "NodeDown"

const (
	nodeDownHoldOff = 5 * time.Second
	// bootHoldOffs is how many hold-offs a booting node may keep its ports closed.
	bootHoldOffs = 36
)

func nodeDown() Rule {
	causes := []finding.Code{AddressChanged, NodeIdentityMismatch}
	return Rule{Code: NodeDown, HoldOff: nodeDownHoldOff, CausedBy: causes, Check: eachNode(func(in Input, node situation.Node) *Suspicion {
		if !in.hasConfig(node) || !agentLost(node) || node.Answers(snapshot.TalosOurs) || in.rebooting(node) {
			return nil
		}
		peers := in.hearsay(node)
		s := &Suspicion{Since: lostSince(node), Finding: finding.Finding{
			Severity: finding.Blocker, Evidence: append(append(portEvidence(node), peers.evidence(node)...), in.vmEvidence(node)),
			Remedy: "Open the VM's console in Harvester. If Talos runs there, check the VLAN on its host's switch port; if not, restart the VM.",
		}}
		switch {
		case in.vmOff(node):
			s.Since = node.Agent.Since
			s.Summary, s.Remedy = "the node is down: Harvester does not run its VM", "Start the VM in Harvester, or mend the host that it ran on."
			if !node.VM.Ours {
				s.Summary, s.Remedy = "the node is down: its VM has been deleted", "Restore the VM from a backup in Harvester, or run `furrow node replace`."
			}
		case node.Answers(snapshot.TalosMaintenance):
			s.Summary, s.Remedy = "the node has lost its config, and is back in maintenance", "Somebody reset it or wiped its disk. Run `furrow node replace`."
		case node.Talos.Access == snapshot.TalosRefused && agentRefuses(node) && in.Record.Done(steps.Join.Of(node.Name)):
			s.Since = in.stretched(s.Since, NodeDown, nodeDownHoldOff, bootHoldOffs)
			s.Summary, s.WaitingHelps = "a machine answers at the node's address, but neither Talos nor the agent listens there", true
			s.Evidence = append(s.Evidence, in.stillOpen("its boot is stuck", "a worker reaches no control plane", "another machine has its address"))
		case unheard(node) && len(peers.alive) == 0 && (len(peers.dead) > 0 || in.Harvester.Synced && !node.VM.GuestAgent):
			s.Summary, s.WaitingHelps = "the node is down: its VM runs, but neither the coordinator nor any peer hears it", true
			s.Evidence = append(s.Evidence, in.stillOpen("it is rebooting", "its guest has hung", "its link to the VLAN is broken",
				"it has a new address that Harvester does not show yet"))
		default:
			return nil
		}
		return s
	})}
}
