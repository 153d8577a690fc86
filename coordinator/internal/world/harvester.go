package world

import (
	"context"
	"errors"

	"github.com/furrow-dev/furrow/coordinator/internal/situation"
	"github.com/furrow-dev/furrow/coordinator/internal/snapshot"
	"github.com/furrow-dev/furrow/harvester"
)

func (w *World) checkHarvester(ctx context.Context, s *situation.Situation) {
	machines := make([]harvester.Machine, len(s.Nodes))
	for i, node := range s.Nodes {
		machines[i] = node.Machine()
	}
	result := w.harvester.Check(ctx, machines)
	if ctx.Err() == nil {
		w.Board.Update(func(s *snapshot.Snapshot) { s.Preflight = &result })
	}
}

// createVM lets a rejected token or a missing right be tried again, since an administrator can mend either.
func (w *World) createVM(ctx context.Context, node situation.Node) error {
	err := w.harvester.Create(ctx, node.Machine())
	failure := harvester.FailureOf(err)
	w.Board.Update(func(s *snapshot.Snapshot) { s.Local.WriteFailure = failure })
	if failure != nil {
		return errors.New(err.Error())
	}
	return err
}
