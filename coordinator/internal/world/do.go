package world

import (
	"context"
	"fmt"
	"time"

	"github.com/furrow-dev/furrow/coordinator/internal/addons"
	"github.com/furrow-dev/furrow/coordinator/internal/agentpod"
	"github.com/furrow-dev/furrow/coordinator/internal/images"
	"github.com/furrow-dev/furrow/coordinator/internal/situation"
	"github.com/furrow-dev/furrow/coordinator/internal/snapshot"
	"github.com/furrow-dev/furrow/coordinator/internal/steps"
	"github.com/furrow-dev/furrow/coordinator/internal/version"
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
	case steps.PullImages:
		return w.pullImages(ctx, s, graph, s.Node(action.Subject))
	case steps.ImportImage:
		return w.importImage(ctx, s)
	case steps.TakeSnapshot:
		return w.takeSnapshot(ctx, s)
	case steps.PruneSnapshots:
		return w.pruneSnapshots(ctx, s)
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
		return w.makeVM(ctx, s, node)
	case steps.Configure:
		return w.configure(ctx, s, node)
	case steps.Bootstrap:
		return w.talos.Bootstrap(ctx, target(node))
	case steps.Recover:
		return w.recoverEtcd(ctx, s, node)
	case steps.Rejoin:
		return w.rejoin(ctx, s, node)
	case steps.Reboot:
		return w.talos.Reboot(ctx, target(node))
	case steps.SetImages:
		return w.setImages(ctx, s, node)
	case steps.LabelStorage:
		return w.installer.LabelStorage(ctx, node.Node)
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
	return w.change(ctx, s, action)
}

// change carries out the actions on nodes that are already in service.
func (w *World) change(ctx context.Context, s *situation.Situation, action steps.Action) error {
	name := action.Subject
	node, recorded := s.Node(name), s.Record.Nodes[name]
	switch action.Verb {
	case steps.Drain:
		return w.drain(ctx, name, steps.Lifeless(s, name))
	case steps.LeaveEtcd:
		return w.leaveEtcd(ctx, s, name)
	case steps.DeleteVM:
		return w.harvester.RemoveIncarnation(ctx, name, recorded.Incarnation, recorded.VMUID)
	case steps.DeleteNode:
		return w.deleteNode(ctx, s, name)
	case steps.Evacuate:
		return w.evacuate(ctx, s, name)
	case steps.Admit:
		return w.admit(ctx, s, node)
	case steps.ResizeVM:
		return w.harvester.Resize(ctx, node.Machine(), recorded.VMUID)
	case steps.SyncManifests:
		return w.syncManifests(ctx, s)
	case steps.UpgradeTalos:
		return w.disturb(ctx, s, node, func() error { return w.upgradeTalos(ctx, s, node) })
	case steps.RestartVM:
		return w.disturb(ctx, s, node, func() error { return w.harvester.Restart(ctx, name, recorded.VMUID) })
	case steps.SetAPIServer:
		return w.disturb(ctx, s, node, func() error { return w.setAPIServer(ctx, s, node) })
	case steps.ApplyLive, steps.ApplyAndReboot:
		return w.disturb(ctx, s, node, func() error { return w.applyConfig(ctx, s, node, action.Verb == steps.ApplyAndReboot) })
	}
	return fmt.Errorf("unknown action %s", action.Key())
}

// buildImage keeps the recorded image while it is on disk, so that an older Furrow resuming a run
// leaves the nodes' agents alone.
func (w *World) buildImage(s *situation.Situation, name string) (err error) {
	digest, build := s.Record.Images.Agent, w.Images.BuildAgent
	if name == images.Coordinator {
		digest, build = s.Record.Images.Coordinator, w.Images.BuildCoordinator
	}
	var committed time.Time
	if digest == "" || !w.Images.Has(digest) {
		committed = version.Committed()
		if digest, err = build(w.Binaries); err != nil {
			return err
		}
	}
	w.Board.Update(func(s *snapshot.Snapshot) {
		if name == images.Coordinator {
			s.Local.CoordinatorImage, s.Local.Committed = digest, committed
		} else {
			s.Local.AgentImage = digest
		}
	})
	return nil
}
