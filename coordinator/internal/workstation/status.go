package workstation

import (
	"context"
	"errors"
	"net/netip"
	"slices"
	"time"

	"github.com/furrow-dev/furrow/coordinator/internal/engine"
	"github.com/furrow-dev/furrow/coordinator/internal/situation"
	"github.com/furrow-dev/furrow/coordinator/internal/snapshot"
	"github.com/furrow-dev/furrow/coordinator/internal/statedir"
	"github.com/furrow-dev/furrow/coordinator/internal/status"
	"github.com/furrow-dev/furrow/harvester"
)

const (
	// settleLimit is how long a first look waits for sources that stay silent.
	settleLimit = 6 * time.Second
	// socketCheck is how often a process that looks for itself checks whether an `up` has started.
	socketCheck = 2 * time.Second
)

// Watch calls each with the cluster's live states until it returns false. They come from a running
// `up`, else from the in-cluster coordinator, else from looking at the cluster directly.
func Watch(ctx context.Context, root statedir.Root, name string, each func(status.State) bool) error {
	dir, err := root.Cluster(name)
	if err != nil {
		return InputError{err}
	}
	for ctx.Err() == nil {
		if status.ReadSocket(ctx, dir.Socket(), each) == nil {
			return nil
		}
		c, err := Load(ctx, root, name)
		if err != nil {
			return err
		}
		finished, checked := false, time.Now()
		err = c.watch(ctx, func(state status.State) bool {
			if time.Since(checked) > socketCheck {
				checked = time.Now()
				if status.ReadSocket(ctx, dir.Socket(), func(status.State) bool { return false }) == nil {
					return false
				}
			}
			finished = !each(state)
			return !finished
		})
		if finished || err != nil {
			return err
		}
	}
	return context.Cause(ctx)
}

// watch follows the in-cluster coordinator while it owns the cluster and answers, and otherwise looks
// at the cluster itself, until each returns false.
func (c Cluster) watch(ctx context.Context, each func(status.State) bool) error {
	coordinators := c.Record.ControlPlaneAddresses()
	for ctx.Err() == nil {
		if c.Record.Owner == harvester.OwnerCluster {
			if c.readLeaders(ctx, coordinators, each) {
				return nil
			}
		}
		finished := false
		last, err := c.look(ctx, engine.Observe, snapshot.Local{}, func(state status.State) bool {
			if state.Record.Owner == harvester.OwnerCluster && state.Snapshot.Standby.Answering {
				return true
			}
			finished = settled(state.Situation()) && !each(state)
			return finished
		})
		if finished || err != nil {
			return err
		}
		c.Record, coordinators = last.Record, last.Situation().CoordinatorAddresses()
	}
	return context.Cause(ctx)
}

// readLeaders follows the in-cluster leader, and reports whether each ended it. It keeps the record as
// it goes, since the next leader may be on a control plane that is new.
func (c *Cluster) readLeaders(ctx context.Context, addresses []netip.Addr, each func(status.State) bool) bool {
	return status.ReadCluster(ctx, c.Secrets.Authority, addresses, func(state status.State) bool {
		if state.Record.Epoch >= c.Record.Epoch {
			c.Record = state.Record
		}
		return each(state)
	}) == nil
}

// settled reports whether every source has had its chance to answer.
func settled(s *situation.Situation) bool {
	if s.Age(s.StartedAt) > settleLimit {
		return true
	}
	if !s.Harvester.Synced || s.Record.Owner == harvester.OwnerCluster {
		return false
	}
	if s.Record.Bootstrap.Latched && !s.Kubernetes.Answering {
		return false
	}
	return !slices.ContainsFunc(s.Nodes, func(n situation.Node) bool {
		agentKnown := n.Agent.Connected || n.Agent.Error != ""
		return n.Address.IsValid() && (n.Talos.Access == snapshot.TalosUnknown || !agentKnown)
	})
}

// Current returns the cluster's live state or, for one that never got past preflight, how that ended.
func Current(ctx context.Context, root statedir.Root, name string) (current status.State, err error) {
	err = Watch(ctx, root, name, func(state status.State) bool {
		current = state
		return false
	})
	if errors.As(err, new(NotFoundError)) {
		if last, ok := failedPreflight(root, name); ok {
			return last, nil
		}
	}
	return current, err
}
