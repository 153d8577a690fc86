package diagnosis

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/furrow-dev/furrow/coordinator/internal/finding"
	"github.com/furrow-dev/furrow/coordinator/internal/situation"
	"github.com/furrow-dev/furrow/coordinator/internal/snapshot"
	"github.com/furrow-dev/furrow/coordinator/internal/steps"
)

// What NodeDown, NodeIsolated and AgentDown all read.

// gossipLag is how long after the coordinator has lost an agent its peers may still take it for alive.
const gossipLag = 15 * time.Second

// hearsay is what the other nodes' connected agents say of a node.
type hearsay struct{ alive, dead []situation.Node }

func (in Input) hearsay(of situation.Node) (h hearsay) {
	for _, other := range in.Nodes {
		switch peer, known := peerView(other, of.Name); {
		case known && peer.Alive:
			h.alive = append(h.alive, other)
		case known:
			h.dead = append(h.dead, other)
		}
	}
	return h
}

func peerView(from situation.Node, of string) (snapshot.Peer, bool) {
	peers := from.Agent.Report.Peers
	i := slices.IndexFunc(peers, func(p snapshot.Peer) bool { return p.Name == of })
	if i < 0 || !from.Agent.Connected {
		return snapshot.Peer{}, false
	}
	return peers[i], true
}

func (h hearsay) evidence(of situation.Node) (evidence []finding.Evidence) {
	add := func(witnesses []situation.Node, verdict string) {
		if len(witnesses) > 0 {
			evidence = append(evidence, finding.Seen("gossip", witnesses[0].Agent.ReportedAt, "%s is %s to %s", of.Name, verdict, nodeNames(witnesses)))
		}
	}
	add(h.alive, "alive")
	add(h.dead, "dead")
	return evidence
}

func nodeNames(nodes []situation.Node) string {
	listed := make([]string, len(nodes))
	for i, node := range nodes {
		listed[i] = node.Name
	}
	return fewNames(listed)
}

// agentLost is false while the first try of a new process is still under way.
func agentLost(node situation.Node) bool { return !node.Agent.Connected && node.Agent.Error != "" }

func agentRefuses(node situation.Node) bool {
	return agentLost(node) && strings.Contains(node.Agent.Error, "connection refused")
}

// unheard reports whether nothing at all comes back from the node's address.
func unheard(node situation.Node) bool {
	return node.Talos.Access == snapshot.TalosSilent && agentLost(node) && !agentRefuses(node)
}

// lostSince is when the last of the node's two ports changed state.
func lostSince(node situation.Node) time.Time { return lastOf(node.Talos.Since, node.Agent.Since) }

// vmOff reports whether Harvester is known not to run the node's VM.
func (in Input) vmOff(node situation.Node) bool {
	return in.Harvester.Synced && (!node.VM.Ours || !node.VM.Running)
}

// guestRuns reports whether Harvester is known to have a guest agent in the node's VM.
func (in Input) guestRuns(node situation.Node) bool {
	return in.Harvester.Synced && node.VM.Ours && node.VM.Running && node.VM.GuestAgent
}

// rebooting reports whether Furrow has just rebooted the node itself.
func (in Input) rebooting(node situation.Node) bool {
	reboot := steps.Action{Verb: steps.Reboot, Subject: node.Name}
	attempt := reboot.In(in.Situation)
	return in.disturbed(node) || attempt.Running || attempt.Succeeded && in.Age(attempt.EndedAt) < reboot.Patience()
}

func portEvidence(node situation.Node) []finding.Evidence {
	talos, agent := cmp.Or(node.Talos.Error, "it answers"), cmp.Or(node.Agent.Error, "it answers")
	return []finding.Evidence{
		finding.Seen("coordinator", node.Talos.Since, "the Talos API of %s, at %s: %s", node.Name, node.Address, talos),
		finding.Seen("coordinator", node.Agent.Since, "the agent of %s: %s", node.Name, agent),
	}
}

func (in Input) vmEvidence(node situation.Node) finding.Evidence {
	say := func(format string, args ...any) finding.Evidence {
		return finding.Seen(sourceHarvester, in.Harvester.ObservedAt, "the VM %s "+format, append([]any{node.Name}, args...)...)
	}
	switch vm := node.VM; {
	case !in.Harvester.Synced:
		return say("is in an unknown state")
	case !vm.Ours:
		return say("is gone")
	case !vm.Running:
		return say("does not run: its status is %s", strings.TrimSuffix(cmp.Or(vm.Status, "empty")+", "+vm.Message, ", "))
	case !vm.GuestAgent:
		return say("runs on %s, and no guest agent is connected", vm.Host)
	}
	return say("runs on %s, and its guest agent is connected", node.VM.Host)
}
