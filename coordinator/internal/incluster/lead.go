package incluster

import (
	"context"
	"fmt"
	"net/netip"
	"path/filepath"
	"slices"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"

	"github.com/furrow-dev/furrow/coordinator/internal/diagnosis"
	"github.com/furrow-dev/furrow/coordinator/internal/engine"
	"github.com/furrow-dev/furrow/coordinator/internal/record"
	"github.com/furrow-dev/furrow/coordinator/internal/situation"
	"github.com/furrow-dev/furrow/coordinator/internal/snapshot"
	"github.com/furrow-dev/furrow/coordinator/internal/spec"
	"github.com/furrow-dev/furrow/coordinator/internal/status"
	"github.com/furrow-dev/furrow/coordinator/internal/steps"
	"github.com/furrow-dev/furrow/coordinator/internal/talos"
	"github.com/furrow-dev/furrow/coordinator/internal/world"
	"github.com/furrow-dev/furrow/harvester"
)

// leaseIdentity is the same for every leader, so that a new one need not wait for Harvester's Lease to
// expire as well. The election has seen to it that the last one has stopped.
const leaseIdentity = "the cluster's coordinator"

// makeWayPause lets the others stand for election a few times.
const makeWayPause = 8 * time.Second

// campaign leads whenever it is elected, until ctx ends.
func (c *coordinator) campaign(ctx context.Context) error {
	for ctx.Err() == nil {
		made := c.madeWayFor
		if err := c.term(ctx); err != nil {
			return err
		}
		if c.madeWayFor != made {
			select {
			case <-ctx.Done():
			case <-time.After(makeWayPause):
			}
		}
	}
	return nil
}

// term waits to be elected, and leads until the election is lost.
func (c *coordinator) term(ctx context.Context) error {
	elected := make(chan context.Context, 1)
	elector, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Lock: &resourcelock.LeaseLock{
			LeaseMeta:  metav1.ObjectMeta{Namespace: steps.Namespace, Name: "furrow-leader"},
			Client:     c.resource.Kube.Typed.CoordinationV1(),
			LockConfig: resourcelock.ResourceLockConfig{Identity: c.NodeName},
		},
		LeaseDuration: 15 * time.Second, RenewDeadline: 10 * time.Second, RetryPeriod: 2 * time.Second,
		ReleaseOnCancel: true,
		Callbacks: leaderelection.LeaderCallbacks{
			OnStartedLeading: func(ctx context.Context) { elected <- ctx },
			OnStoppedLeading: func() {},
		},
	})
	if err != nil {
		return err
	}

	// The election outlives the loop, so that no other leader starts while an action still runs.
	electing, resign := context.WithCancel(context.WithoutCancel(ctx))
	var election sync.WaitGroup
	defer election.Wait()
	defer resign()
	election.Go(func() { elector.Run(electing) })

	select {
	case <-ctx.Done():
		return nil
	case leading := <-elected:
		leading, stop := context.WithCancel(leading)
		defer stop()
		defer context.AfterFunc(ctx, stop)()
		if err := c.lead(leading); leading.Err() == nil {
			return err
		}
		return nil
	}
}

func (c *coordinator) lead(ctx context.Context) error {
	c.Log.Info("leading")
	defer c.Log.Info("no longer leading")
	r, secrets, err := c.load(ctx)
	if err != nil {
		return err
	}
	board := snapshot.NewBoard(snapshot.Local{
		Side: harvester.OwnerCluster, Node: c.NodeName, Acting: true, DeployedAt: c.DeployedAt,
		MetricsURL: "http://" + netip.AddrPortFrom(c.NodeAddress, situation.ClusterMetricsPort).String() + "/metrics",
	})
	w, err := world.Open(ctx, world.Config{
		Record: r, Secrets: secrets, Board: board, Side: harvester.OwnerCluster, Identity: leaseIdentity, Files: c.resource,
		ChartCache: filepath.Join(c.StateDir, "charts"), Kube: c.resource.Kube,
	})
	if err != nil {
		return err
	}
	defer w.Close()
	defer c.feed.Clear()

	var helpers sync.WaitGroup
	defer helpers.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	specs := make(chan spec.Spec)
	helpers.Go(func() { c.resource.ReportStatus(ctx, c.feed, c.Log) })
	helpers.Go(func() { c.watchSpec(ctx, board, specs) })

	_, err = engine.Run(ctx, engine.Config{
		Mode: engine.Act, Record: r, Secrets: secrets, Store: c.resource,
		Board: board, World: w, Feed: c.feed, Log: c.Log, Specs: specs,
	}, func(state status.State) bool {
		c.follow(state.Record)
		return c.makeWay(state)
	})
	return err
}

// makeWay reports, once for each step, that the leader's own node is next to be disturbed and another
// control plane could lead instead.
func (c *coordinator) makeWay(state status.State) bool {
	for _, step := range state.Report.Steps {
		disturbs := step.Kind == steps.Remove && step.State != steps.Done || step.Active() && (step.Kind == steps.Replace || step.Kind.Rolls())
		if step.Node != c.NodeName || !disturbs {
			continue
		}
		reason := fmt.Sprint(step.Name, step.StartedAt)
		successor := slices.ContainsFunc(state.Report.Nodes, func(n status.Node) bool {
			return n.Role == spec.ControlPlane && n.Name != c.NodeName && n.Ready && n.Agent.Connected
		})
		if !successor || reason == c.madeWayFor || !state.Report.Acting || state.Snapshot.Local.StoreError != "" {
			return false
		}
		c.madeWayFor = reason
		c.Log.Info("making way for another leader", "step", step.Name)
		return true
	}
	return false
}

// watchSpec checks each edit of the resource as a cluster file, and passes on those that are valid.
func (c *coordinator) watchSpec(ctx context.Context, board *snapshot.Board, specs chan<- spec.Spec) {
	c.resource.WatchSpec(ctx, func(specJSON []byte, approvals snapshot.Approvals) {
		board.Update(func(s *snapshot.Snapshot) { s.Local.Approvals = approvals })
		file, err := spec.Parse("spec", specJSON, "/", diagnosis.SpecKeys(), spec.WithoutLocalFiles())
		if err == nil {
			err = c.checkFiles(ctx, file.Spec)
		}
		if err != nil {
			board.Update(func(s *snapshot.Snapshot) { s.Local.RefusedChange = err.Error() })
			return
		}
		select {
		case specs <- file.Spec:
		case <-ctx.Done():
		}
	})
}

// checkFiles refuses a spec that names a local file which the cluster lacks, or whose patches do not apply.
func (c *coordinator) checkFiles(ctx context.Context, wanted spec.Spec) error {
	held, err := record.Secrets{}.WithFiles(ctx, wanted, c.resource)
	if err != nil {
		return err
	}
	if problems := talos.Check(ctx, wanted, held.Files); len(problems) > 0 {
		return &spec.Invalid{Problems: problems}
	}
	return nil
}
