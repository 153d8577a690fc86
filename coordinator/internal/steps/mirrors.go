package steps

import (
	"slices"

	"github.com/furrow-dev/furrow/coordinator/internal/images"
	"github.com/furrow-dev/furrow/coordinator/internal/situation"
	"github.com/furrow-dev/furrow/coordinator/internal/snapshot"
	"github.com/furrow-dev/furrow/coordinator/internal/spec"
	"github.com/furrow-dev/furrow/harvester"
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

// Upkeep lists the actions that belong to no step, because they are needed again whenever the
// workstation's address, the images' place or the control planes change.
func Upkeep(s *situation.Situation) []Action {
	var actions []Action
	if s.Local.Side == harvester.OwnerWorkstation {
		// The agent's image comes first: configs wait for it, and only the pivot waits for the other.
		switch {
		case s.Local.AgentImage == "":
			return []Action{{BuildImage, images.Agent}}
		case s.Local.CoordinatorImage == "":
			actions = append(actions, Action{BuildImage, images.Coordinator})
		}
		if deploy := (Action{DeployAgents, AgentImage(s)}); s.Record.Done(Agents.Name()) && !deploy.In(s).Succeeded {
			actions = append(actions, deploy)
		}
	}
	for _, node := range s.Nodes {
		if _, known := s.Mirrors(node); known && imagesKnown(node) && !imagesCurrent(s, node) {
			actions = append(actions, Action{SetImages, node.Name})
		}
	}
	return actions
}

func imagesKnown(node situation.Node) bool {
	return node.Answers(snapshot.TalosOurs) && node.Talos.Mirrors != nil
}

func imagesCurrent(s *situation.Situation, node situation.Node) bool {
	wanted, _ := s.Mirrors(node)
	return slices.Equal(node.Talos.Mirrors, wanted) &&
		(s.Spec.Agent.Mode == spec.DaemonSet || slices.Contains(node.Talos.PodImages, AgentImage(s)))
}
