package diagnosis

import (
	"fmt"
	"time"

	"github.com/furrow-dev/furrow/coordinator/internal/finding"
	"github.com/furrow-dev/furrow/coordinator/internal/situation"
	"github.com/furrow-dev/furrow/coordinator/internal/snapshot"
	"github.com/furrow-dev/furrow/coordinator/internal/spec"
	"github.com/furrow-dev/furrow/coordinator/internal/steps"
	"github.com/furrow-dev/furrow/protocol"
)

// AgentDown is raised for a node whose Talos API answers while its agent does not.
const AgentDown finding.Code = "AgentDown"

const (
	agentHoldOff = 10 * time.Second
	// agentStartHoldOffs is how many hold-offs a kubelet may take to pull the agent and start it.
	agentStartHoldOffs = 12
)

func agentDown() Rule {
	causes := []finding.Code{
		NodeDown, NodeIsolated, NodeIdentityMismatch, AddressChanged, MTUMismatch, DNSUnreachable, TimeNotSynced, CertificateExpiring,
		ImagePullFailed,
	}
	return Rule{Code: AgentDown, HoldOff: agentHoldOff, CausedBy: causes, Check: eachNode(func(in Input, node situation.Node) *Suspicion {
		since, due := in.agentMissedSince(node)
		if !due {
			return nil
		}
		peers := in.hearsay(node)
		f := finding.Finding{
			Severity: in.whileBuilding(), WaitingHelps: true, Evidence: append(portEvidence(node), peers.evidence(node)...),
			Summary: "the node is up, but its agent does not run",
			Remedy:  "Find its container with `talosctl containers -k`, and read why it ended with `talosctl logs -k`. The kubelet keeps restarting it.",
		}
		switch kubelet := node.Talos.Services["kubelet"]; {
		case node.Answers(snapshot.TalosOurs) && node.KubeletSince.IsZero():
			f.Summary, f.Remedy = "the node is up, but its kubelet does not run, and so neither does its agent", "Read `talosctl service kubelet` and `talosctl logs kubelet`."
			f.Evidence = append(f.Evidence, talosSays(node, "the kubelet is in state %q: %s", kubelet.State, kubelet.LastEvent))
		case !agentRefuses(node):
			f.Summary = "the node is up, but no stream to its agent comes about"
			f.Remedy = fmt.Sprintf("Open TCP port %d from the coordinator to the node. If it is open, read the agent's log with `talosctl logs -k`.", protocol.AgentPort)
			if len(peers.alive) == 0 {
				f.Evidence = append(f.Evidence, in.stillOpen("its port is blocked", "the agent has hung, or has other credentials"))
			}
		}
		return &Suspicion{Finding: f, Since: since}
	})}
}

// agentMissedSince says from when the agent's silence counts, if the node is up and should have one.
func (in Input) agentMissedSince(node situation.Node) (_ time.Time, due bool) {
	served := in.Spec.Images.Registry != "" || in.Record.Images.Pulled
	if !agentLost(node) || !served || !in.AgentsExpected() || in.rebooting(node) || in.Spec.Agent.Mode == spec.DaemonSet && !node.Registered {
		return time.Time{}, false
	}
	// could is when the agent last became able to start.
	could, joined := node.KubeletSince, in.Record.Done(steps.Join.Of(node.Name))
	switch ours := node.Answers(snapshot.TalosOurs); {
	case ours && !could.IsZero():
	case ours && joined, node.Talos.Access == snapshot.TalosRefused && !joined && !node.Agent.ReportedAt.IsZero():
		could = node.Talos.Since
	default:
		return time.Time{}, false
	}
	// A newer Furrow replaces the agents before it pivots, and the kubelet has to pull the new one.
	swap := steps.Action{Verb: steps.SetImages, Subject: node.Name}.In(in.Situation)
	if swap.Succeeded && in.Step(steps.Pivot.Name()).Active() {
		could = lastOf(could, swap.EndedAt)
	} else if node.Agent.ReportedAt.After(could) && !in.endedByChange(node) {
		return node.Agent.Since, true
	}
	if in.Spec.Agent.Mode == spec.DaemonSet {
		could = lastOf(could, in.Record.Steps[steps.Join.Of(node.Name)].StartedAt)
	}
	return in.stretched(lastOf(could, node.Agent.Since), AgentDown, agentHoldOff, agentStartHoldOffs), true
}

// endedByChange reports whether the agent fell silent soon after a live change. A new kubelet restarts its
// static pods, and may take a while to be pulled first.
func (in Input) endedByChange(node situation.Node) bool {
	return node.Agent.Since.Before(node.ReconfiguredAt.Add(agentStartHoldOffs * in.HoldOff(AgentDown, agentHoldOff)))
}
