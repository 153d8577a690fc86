package steps

import (
	"slices"

	"github.com/furrow-dev/furrow/coordinator/internal/images"
	"github.com/furrow-dev/furrow/coordinator/internal/record"
	"github.com/furrow-dev/furrow/coordinator/internal/situation"
	"github.com/furrow-dev/furrow/coordinator/internal/snapshot"
	"github.com/furrow-dev/furrow/coordinator/internal/talos"
	"github.com/furrow-dev/furrow/harvester"
)

// Upkeep lists the actions that belong to no step, because they are needed again whenever the
// workstation's address, the images' place or the nodes change.
func Upkeep(s *situation.Situation) []Action {
	var actions []Action
	if build, due := ImageToBuild(s); due {
		if actions = append(actions, build); build.Subject == images.Agent {
			return actions
		}
	}
	if s.Local.Side == harvester.OwnerWorkstation {
		if deploy := (Action{DeployAgents, AgentImage(s)}); s.Record.Done(Agents.Name()) && !deploy.In(s).Succeeded {
			actions = append(actions, deploy)
		}
		actions = append(actions, pullUpkeep(s)...)
	}
	for _, node := range s.Nodes {
		if !node.Answers(snapshot.TalosOurs) {
			continue
		}
		if node.Kube.Held && node.Talos.Version != "" && !s.Record.NeedsUpgrade(node.Talos.Version, node.Talos.Schematic) && !open(s.Record, Upgrade.Of(node.Name)) {
			actions = append(actions, Action{Admit, node.Name})
		}
		// A node that has not joined has no work to protect, and the change may be what lets it join.
		if apply := (Action{ApplyLive, node.Name}); open(s.Record, Reconfigure.Of(node.Name)) && !s.Record.Done(Join.Of(node.Name)) && !apply.In(s).Succeeded {
			if apply.In(s).Reason == talos.NeedsReboot {
				actions = append(actions, Action{ApplyAndReboot, node.Name})
			}
			actions = append(actions, apply)
		}
	}
	return slices.Concat(actions, imageUpkeep(s), backupUpkeep(s))
}

// ImageToBuild is the next of the workstation's builds. The agent's image comes first: configs wait for it, and
// only the pivot waits for the other.
func ImageToBuild(s *situation.Situation) (_ Action, due bool) {
	switch {
	case s.Local.Side != harvester.OwnerWorkstation:
		return Action{}, false
	case s.Local.AgentImage == "":
		return Action{BuildImage, images.Agent}, true
	}
	return Action{BuildImage, images.Coordinator}, s.Local.CoordinatorImage == ""
}

// open reports whether a step that rolls a change out is due and not finished.
func open(r record.Record, step string) bool { return due(r, step) && !r.Done(step) }
