package situation

import (
	"slices"
	"time"

	"github.com/furrow-dev/furrow/coordinator/internal/finding"
	"github.com/furrow-dev/furrow/coordinator/internal/snapshot"
	"github.com/furrow-dev/furrow/coordinator/internal/spec"
)

// CoordinatorUnreachable is the finding for nodes that cannot pull from the workstation. Its hold-off
// also decides when the gates stop waiting for agents.
const CoordinatorUnreachable finding.Code = "CoordinatorUnreachable"

// PullPatience is that hold-off's default: the time from a kubelet's start to its first pull. It is
// long, since the kubelet must first get the pause image, and a wrong guess skips the VIP's check.
const PullPatience = 3 * time.Minute

// The sources of a node's state, as evidence names them.
const (
	SourceAgent = "agent"
	SourceTalos = "talos"
)

// Witness is a node's operating state, and who says so.
type Witness struct {
	snapshot.System
	Source     string
	ObservedAt time.Time
}

// CutOff reports whether the nodes have had time to pull the agent from the workstation and none has
// reached it. No agent can then start.
func (s *Situation) CutOff() bool {
	if s.Spec.Images.Registry != "" || s.Record.Images.Pulled {
		return false
	}
	// A process that only looks takes the word of the one that has waited.
	if _, reported := s.Record.Reported[string(CoordinatorUnreachable)+"/"+s.Record.Name()]; reported && !s.Local.Acting {
		return true
	}
	patience := s.HoldOff(CoordinatorUnreachable, PullPatience)
	if s.Spec.Agent.Mode == spec.DaemonSet {
		deployed := s.Record.Steps[AgentsStep].FinishedAt
		if deployed.IsZero() || s.Age(deployed) < patience {
			return false
		}
	}
	return slices.ContainsFunc(s.Nodes, func(n Node) bool {
		return !n.KubeletSince.IsZero() && s.Age(n.KubeletSince) >= patience
	})
}

// AgentsStep is the name of the step that deploys the agents as a DaemonSet.
const AgentsStep = "agents"

// AgentsExpected reports whether gates should wait for agents. When not, they use the Talos API.
func (s *Situation) AgentsExpected() bool {
	notDeployedYet := s.Spec.Agent.Mode == spec.DaemonSet && !s.Record.Done(AgentsStep)
	return !notDeployedYet && !s.CutOff()
}

// GateWitness is the state that a gate may act on: the agent's, or Talos's when no agent is expected.
func (s *Situation) GateWitness(n Node) (Witness, bool) {
	witness, ok := n.Witness()
	return witness, ok && (witness.Source == SourceAgent || !s.AgentsExpected())
}

// Witness is the best live account of a configured node: its agent's, else the Talos API's.
func (n Node) Witness() (Witness, bool) {
	switch {
	case n.Agent.Connected && n.Agent.Report.TalosError == "":
		return Witness{n.Agent.Report.System, SourceAgent, n.Agent.ReportedAt}, true
	case n.Answers(snapshot.TalosOurs):
		return Witness{n.Talos.System, SourceTalos, n.Talos.ObservedAt}, true
	}
	return Witness{}, false
}
