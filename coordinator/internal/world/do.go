package world

import (
	"context"
	"fmt"

	"github.com/furrow-dev/furrow/coordinator/internal/addons"
	"github.com/furrow-dev/furrow/coordinator/internal/agentpod"
	"github.com/furrow-dev/furrow/coordinator/internal/images"
	"github.com/furrow-dev/furrow/coordinator/internal/situation"
	"github.com/furrow-dev/furrow/coordinator/internal/snapshot"
	"github.com/furrow-dev/furrow/coordinator/internal/steps"
	"github.com/furrow-dev/furrow/harvester"
)

// Do implements engine.World.
func (w *World) Do(ctx context.Context, s *situation.Situation, graph steps.Graph, action steps.Action) error {
	addon, _ := graph.Addon(action.Subject)
	switch action.Verb {
	case steps.CheckHarvester:
		w.checkHarvester(ctx, s)
		return nil
	case steps.FetchChart:
		return w.fetchChart(ctx, s, addon)
	case steps.BuildImage:
		return w.buildImage(s, action.Subject)
	case steps.ProbeVIP:
		return w.Kube.ProbeAddress(ctx, s.Spec.Network.VIP)
	}
	return w.lease.while(ctx, func(ctx context.Context, hold *harvester.Hold) error {
		return w.write(ctx, s, addon, action, hold)
	})
}

func (w *World) write(ctx context.Context, s *situation.Situation, addon addons.Addon, action steps.Action, hold *harvester.Hold) error {
	node := s.Node(action.Subject)
	switch action.Verb {
	case steps.HoldLease:
		return nil
	case steps.CreateVM:
		return w.createVM(ctx, node)
	case steps.Configure:
		return w.configure(ctx, s, node)
	case steps.Bootstrap:
		return w.talos.Bootstrap(ctx, target(node))
	case steps.Reboot:
		return w.talos.Reboot(ctx, target(node))
	case steps.SetImages:
		return w.talos.SetImages(ctx, target(node), agentPods(s), w.mirror(s, node))
	case steps.LabelStorage:
		return w.installer.LabelStorage(ctx, node.Node)
	case steps.Drain:
		return w.drain(ctx, action.Subject)
	case steps.DeleteVM:
		leaving := s.Record.Nodes[action.Subject]
		return w.harvester.Remove(ctx, action.Subject, leaving.VMUID)
	case steps.DeleteNode:
		return w.deleteNode(ctx, action.Subject)
	case steps.Install:
		return w.install(ctx, s, addon)
	case steps.Prove:
		return w.prove(ctx, s, addon)
	case steps.DeployAgents:
		agents := agentpod.DaemonSet(action.Subject)
		return w.Kube.Apply(ctx, &agents)
	case steps.DeployStandby:
		return w.deployStandby(ctx, s)
	case steps.HandOver:
		return w.handOver(ctx, s, hold)
	}
	return fmt.Errorf("unknown action %s", action.Key())
}

// buildImage keeps the recorded image while it is on disk, so that a newer Furrow resuming a run
// leaves the nodes' agents alone.
func (w *World) buildImage(s *situation.Situation, name string) (err error) {
	digest, build := s.Record.Images.Agent, w.Images.BuildAgent
	if name == images.Coordinator {
		digest, build = s.Record.Images.Coordinator, w.Images.BuildCoordinator
	}
	if digest == "" || !w.Images.Has(digest) {
		if digest, err = build(w.Binaries); err != nil {
			return err
		}
	}
	w.Board.Update(func(s *snapshot.Snapshot) {
		if name == images.Coordinator {
			s.Local.CoordinatorImage = digest
		} else {
			s.Local.AgentImage = digest
		}
	})
	return nil
}
