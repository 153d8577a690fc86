package diagnosis

import (
	"fmt"
	"slices"
	"time"

	"github.com/furrow-dev/furrow/coordinator/internal/finding"
	"github.com/furrow-dev/furrow/coordinator/internal/situation"
	"github.com/furrow-dev/furrow/coordinator/internal/snapshot"
	"github.com/furrow-dev/furrow/coordinator/internal/steps"
	"github.com/furrow-dev/furrow/protocol"
)

// NodeIsolated is raised for a node that runs, but cannot be reached.
const NodeIsolated finding.Code = "NodeIsolated"

const isolationHoldOff = 5 * time.Second

func nodeIsolated() Rule {
	causes := []finding.Code{NodeDown, AddressChanged, MTUMismatch}
	return Rule{Code: NodeIsolated, HoldOff: isolationHoldOff, CausedBy: causes, Check: func(in Input) []Suspicion {
		return append(eachNode(cutFromCoordinator)(in), cutFromPeers(in)...)
	}}
}

func cutFromCoordinator(in Input, node situation.Node) *Suspicion {
	if node.Talos.Access == snapshot.TalosOurs || !node.Address.IsValid() || in.vmOff(node) || in.rebooting(node) {
		return nil
	}
	s := &Suspicion{Since: lostSince(node), Finding: finding.Finding{Severity: finding.Blocker, WaitingHelps: true, Evidence: portEvidence(node)}}
	switch {
	case unheard(node):
		return in.whollyCut(node, s)
	case node.Talos.Access == snapshot.TalosSilent && (node.Agent.Connected || agentRefuses(node)):
		// A busy node's Talos API may be slow for a moment.
		s.Since = in.stretched(s.Since, NodeIsolated, isolationHoldOff, 2)
		s.Summary = "the node answers on its agent's port, but its Talos port, 50000, is blocked"
		s.Remedy = "Open TCP port 50000 from the coordinator to the nodes."
	case node.Talos.Access == snapshot.TalosRefused && !in.hasConfig(node) && (node.IsControlPlane() || !in.Record.Configuring):
		// The port is closed for a while as a node leaves maintenance.
		s.Since = in.stretched(node.Talos.Since, NodeIsolated, isolationHoldOff, bootHoldOffs)
		s.Summary = "a machine answers at the node's address, but refuses connections to its Talos port, 50000"
		s.Evidence = append(s.Evidence, in.stillOpen("a firewall rejects the port", "its boot is stuck", "another machine has its address"))
		s.Remedy = "Open TCP port 50000 from the coordinator to the nodes. If it is open, look at the VM's console in Harvester."
	case node.Talos.Access == snapshot.TalosRefused && !node.IsControlPlane():
		// A worker opens the port once it has a certificate, which it gets through the cluster's endpoint.
		join := in.Step(steps.Join.Of(node.Name))
		if join.StartedAt.IsZero() || !node.Agent.Connected {
			return nil
		}
		s.Since = in.stretched(lastOf(s.Since, join.StartedAt), NodeIsolated, isolationHoldOff, bootHoldOffs)
		s.Summary = "the worker runs and the cluster's endpoint is up, but its Talos port stays closed"
		s.Evidence = append(s.Evidence, in.stillOpen("it cannot reach port 50001 of the control planes", "a firewall rejects its port 50000"))
		s.Remedy = "Open TCP port 50001 from the workers to the control planes and the VIP, and 50000 from the coordinator to the workers."
	default:
		return nil
	}
	return s
}

// whollyCut judges a node from which nothing comes back. It is isolated only while something shows that it runs.
func (in Input) whollyCut(node situation.Node, s *Suspicion) *Suspicion {
	peers := in.hearsay(node)
	s.Evidence = append(append(s.Evidence, peers.evidence(node)...), in.vmEvidence(node))
	s.Remedy = fmt.Sprintf("Open the route, and TCP ports 50000 and %d, from the coordinator to the node.", protocol.AgentPort)
	switch {
	case len(peers.alive) > 0:
		s.Since = node.Agent.Since.Add(gossipLag)
		s.Summary = "the node runs and its peers hear it, but it is cut off from the coordinator"
	case !in.guestRuns(node):
		return nil
	case !in.hasConfig(node):
		s.Since = in.stretched(s.Since, NodeIsolated, isolationHoldOff, 2)
		s.Summary = "the guest runs and has an address, but nothing comes back from it, so it gets no config"
		s.Evidence = append(s.Evidence, in.stillOpen("the coordinator has no route to the VM network", "a firewall drops port 50000"))
	default:
		s.Since = node.Agent.Since.Add(gossipLag)
		s.Summary = "Harvester says that the guest runs, but the coordinator cannot reach it and has no peer to ask"
		s.Evidence = append(s.Evidence, in.stillOpen("the way from the coordinator is cut", "its link to the VLAN is broken", "its guest has hung"))
	}
	return s
}

// deadToPeers lists the nodes that the coordinator hears and their peers do not. The peers' word is enough:
// a node that is cut off takes far longer to give up on each of them.
func (in Input) deadToPeers() []situation.Node {
	// An agent that has just started, or just got its orders, is still looking for its peers.
	const settling = 10 * time.Second
	unsettled := func(n situation.Node) bool {
		return !n.Agent.Connected || in.Age(n.Agent.Since) < settling || len(n.Agent.Report.Peers) == 0
	}
	// Most of the time nobody is dead, and the living, who are many, need not be listed.
	alive, dead := map[string]bool{}, map[string]bool{}
	for i := range in.Nodes {
		for _, peer := range in.Nodes[i].Agent.Report.Peers {
			if !peer.Alive && !unsettled(in.Nodes[i]) {
				dead[peer.Name] = true
			}
		}
	}
	if len(dead) == 0 {
		return nil
	}
	for _, witness := range in.Nodes {
		for _, peer := range witness.Agent.Report.Peers {
			if peer.Alive && witness.Agent.Connected {
				alive[peer.Name] = true
			}
		}
	}
	heard := slices.DeleteFunc(slices.Clone(in.Nodes), unsettled)
	alone := slices.DeleteFunc(slices.Clone(heard), func(n situation.Node) bool { return alive[n.Name] || !dead[n.Name] })
	if len(heard) == 2 && len(alone) > 0 {
		return heard // of two, either may be at fault
	}
	return alone
}

func cutFromPeers(in Input) []Suspicion {
	const mostEvidence = 8
	alone := in.deadToPeers()
	if len(alone) == 0 {
		return nil
	}
	var evidence []finding.Evidence
	pingable := true
	for _, node := range alone[:min(len(alone), mostEvidence)] {
		evidence = append(append(evidence, agentSays(node, "it reports to the coordinator")), in.hearsay(node).evidence(node)...)
		pingable = pingable && slices.ContainsFunc(node.Agent.Report.Peers, func(p snapshot.Peer) bool { return p.PathMTU > 0 })
	}
	s := Suspicion{Finding: finding.Finding{
		Severity: finding.Blocker, Subject: nodeNames(alone), WaitingHelps: true, Evidence: evidence,
		Summary: "the node runs and the coordinator hears it, but it is cut off from its peers",
		Remedy:  "Check that the switch passes traffic between the VMs' hosts on this VLAN, with no port isolation.",
	}}
	if len(alone) == 1 {
		s.Scope = alone[0].Name
	} else {
		s.Summary = "the nodes run and the coordinator hears them, but they are cut off from each other; the evidence does not say whose link is at fault"
	}
	if pingable {
		s.Severity, s.Summary = finding.Warning, "pings pass between the nodes but gossip does not, so a dead node cannot be told from a cut-off one"
		s.Remedy = fmt.Sprintf("Open TCP and UDP port %d between the nodes.", protocol.GossipPort)
	}
	return []Suspicion{s}
}
