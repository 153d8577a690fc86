package steps

import (
	"github.com/furrow-dev/furrow/coordinator/internal/situation"
	"github.com/furrow-dev/furrow/coordinator/internal/snapshot"
)

// PullImages has a node pull Kubernetes' and the addons' images ahead of their pods. It only fills a cache, so it needs no Lease.
const PullImages Verb = "pull-images"

// pullUpkeep asks each node of a new cluster once. No step waits for it: kubelet pulls whatever is still
// missing, and the findings come from that. Kubelet's own image goes first, as everything needs it.
func pullUpkeep(s *situation.Situation) []Action {
	if !s.Record.Steps[Pivot.Name()].StartedAt.IsZero() {
		return nil
	}
	var actions []Action
	for _, node := range s.Nodes {
		if pull := (Action{PullImages, node.Name}); node.Answers(snapshot.TalosOurs) && node.Talos.Running("kubelet") && !pull.In(s).Tried() {
			actions = append(actions, pull)
		}
	}
	return actions
}
