package incluster

import (
	"context"
	"net/netip"
	"path/filepath"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"

	"github.com/furrow-dev/furrow/coordinator/internal/diagnosis"
	"github.com/furrow-dev/furrow/coordinator/internal/engine"
	"github.com/furrow-dev/furrow/coordinator/internal/situation"
	"github.com/furrow-dev/furrow/coordinator/internal/snapshot"
	"github.com/furrow-dev/furrow/coordinator/internal/spec"
	"github.com/furrow-dev/furrow/coordinator/internal/status"
	"github.com/furrow-dev/furrow/coordinator/internal/steps"
	"github.com/furrow-dev/furrow/coordinator/internal/world"
	"github.com/furrow-dev/furrow/harvester"
)

// campaign leads whenever it is elected, until ctx ends.
func (c *coordinator) campaign(ctx context.Context) error {
	for ctx.Err() == nil {
		if err := c.term(ctx); err != nil {
			return err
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
		Side: harvester.OwnerCluster, Node: c.NodeName, Acting: true,
		MetricsURL: "http://" + netip.AddrPortFrom(c.NodeAddress, situation.ClusterMetricsPort).String() + "/metrics",
	})
	w, err := world.Open(ctx, world.Config{
		Record: r, Secrets: secrets, Board: board, Side: harvester.OwnerCluster, Identity: "coordinator on " + c.NodeName,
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
	}, func(status.State) bool { return false })
	return err
}

// watchSpec checks each edit of the resource as a cluster file, and passes on those that are valid.
func (c *coordinator) watchSpec(ctx context.Context, board *snapshot.Board, specs chan<- spec.Spec) {
	c.resource.WatchSpec(ctx, func(specJSON []byte, approvedRemovals []string) {
		board.Update(func(s *snapshot.Snapshot) { s.Local.ApprovedRemovals = approvedRemovals })
		file, err := spec.Parse("spec", specJSON, "/", diagnosis.SpecKeys())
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
