package steps

import (
	"slices"

	"github.com/furrow-dev/furrow/coordinator/internal/agentpod"
	"github.com/furrow-dev/furrow/coordinator/internal/situation"
	"github.com/furrow-dev/furrow/coordinator/internal/snapshot"
	"github.com/furrow-dev/furrow/coordinator/internal/spec"
)

// mirrorsStep is done when no node pulls from the workstation any more. Upkeep does the work.
func mirrorsStep() Step {
	return Step{Kind: Mirrors, After: []string{Pivot.Name()}, Decide: func(s *situation.Situation) Verdict {
		for _, node := range s.Nodes {
			if !imagesKnown(node) || !imagesCurrent(s, node) {
				return wait("%s to stop pulling from the workstation", node.Name)
			}
		}
		return done()
	}}
}

func imagesKnown(node situation.Node) bool {
	return node.Answers(snapshot.TalosOurs) && node.Talos.Mirrors != nil
}

func imagesCurrent(s *situation.Situation, node situation.Node) bool {
	wanted, _ := s.Mirrors(node)
	return slices.Equal(node.Talos.Mirrors, wanted) && agentConfigured(s, node)
}

func agentConfigured(s *situation.Situation, node situation.Node) bool {
	return s.Spec.Agent.Mode == spec.DaemonSet || slices.Contains(node.Talos.PodImages, AgentImage(s))
}

// agentCurrent reports whether nothing shows the node to have an agent other than the record's.
func agentCurrent(s *situation.Situation, node situation.Node) bool {
	if s.Spec.Agent.Mode == spec.DaemonSet {
		return true
	}
	pod, listed := s.StaticPod(agentpod.Name, node.Name)
	return (!imagesKnown(node) || agentConfigured(s, node)) && (!listed || pod.StaticImage == AgentImage(s))
}

// imageUpkeep rewrites mirror lists on all nodes at once. A new agent goes to one joined node at a
// time, and only while those that have it report.
func imageUpkeep(s *situation.Situation) []Action {
	var actions []Action
	agentsTurn := func() bool {
		return !slices.ContainsFunc(s.Nodes, func(n situation.Node) bool {
			if !imagesKnown(n) || !agentConfigured(s, n) || !s.Record.Done(Join.Of(n.Name)) {
				return false
			}
			pod, _ := s.StaticPod(agentpod.Name, n.Name)
			return !n.Agent.Connected || !pod.Ready || pod.StaticImage != AgentImage(s)
		})
	}
	asked := false
	for _, node := range s.Nodes {
		if _, known := s.Mirrors(node); !known || !imagesKnown(node) || imagesCurrent(s, node) || node.Record.Replacing != "" {
			continue
		}
		if !agentConfigured(s, node) && node.Agent.Connected && s.Record.Done(Join.Of(node.Name)) {
			if asked || !agentsTurn() {
				asked = true
				continue
			}
			asked = true
		}
		actions = append(actions, Action{SetImages, node.Name})
	}
	return actions
}
