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
		machines[i] = s.Machine(node)
	}
	result := w.harvester.Check(ctx, machines)
	if ctx.Err() == nil {
		w.Board.Update(func(s *snapshot.Snapshot) { s.Preflight = &result })
	}
}

// RenderVMs gives each node's VM and claims as YAML, in the order of the nodes, without asking Harvester.
func RenderVMs(s *situation.Situation) ([][]byte, error) {
	target := s.Record.Target()
	target.Image = situation.VMImage(s.Spec).Reference
	rendered := make([][]byte, len(s.Nodes))
	for i, node := range s.Nodes {
		var err error
		if rendered[i], err = target.Render(s.Machine(node)); err != nil {
			return nil, err
		}
	}
	return rendered, nil
}

func (w *World) makeVM(ctx context.Context, s *situation.Situation, node situation.Node) error {
	return w.noteWrite(w.harvester.Create(ctx, s.Machine(node)))
}

// importImage needs no Lease: the image is no cluster's own.
func (w *World) importImage(ctx context.Context, _ *situation.Situation) error {
	return retryable(w.harvester.ImportImage(ctx))
}

func (w *World) noteWrite(err error) error {
	w.Board.Update(func(s *snapshot.Snapshot) { s.Local.WriteFailure = harvester.FailureOf(err) })
	return retryable(err)
}

// retryable lets a rejected token or a missing right be tried again, since an administrator can mend either.
func retryable(err error) error {
	if harvester.FailureOf(err) != nil {
		return errors.New(err.Error())
	}
	return err
}
