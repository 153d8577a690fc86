package world

import (
	"context"
	"strings"
	"time"

	"github.com/furrow-dev/furrow/coordinator/internal/snapshot"
	"github.com/furrow-dev/furrow/coordinator/internal/status"
)

const standbyRetry = 300 * time.Millisecond

// observeStandby follows the leading in-cluster coordinator's own Snapshot. The proof is therefore
// live: it ends with the stream.
func (w *World) observeStandby() {
	publish := func(standby snapshot.Standby) {
		standby.ObservedAt = time.Now()
		w.Board.Update(func(s *snapshot.Snapshot) { s.Standby = standby })
	}
	for w.ctx.Err() == nil {
		err := status.ReadCluster(w.ctx, w.Secrets.Authority, *w.coordinators.Load(), func(state status.State) bool {
			local := state.Snapshot.Local
			publish(snapshot.Standby{Answering: true, Node: local.Node, DeployedAt: local.DeployedAt, Unreached: state.Situation().Unreached()})
			return true
		})
		if err != nil {
			publish(snapshot.Standby{Error: strings.ReplaceAll(err.Error(), "\n", "; ")})
		}
		select {
		case <-w.ctx.Done():
		case <-time.After(standbyRetry):
		}
	}
}

// scope returns a context for an observer that may be stopped before the World is.
func (w *World) scope() (context.Context, context.CancelFunc) { return context.WithCancel(w.ctx) }
