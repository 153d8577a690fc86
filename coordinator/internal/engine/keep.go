package engine

import (
	"context"
	"maps"
	"reflect"
	"time"

	"github.com/furrow-dev/furrow/coordinator/internal/addons"
	"github.com/furrow-dev/furrow/coordinator/internal/record"
	"github.com/furrow-dev/furrow/coordinator/internal/situation"
	"github.com/furrow-dev/furrow/coordinator/internal/snapshot"
	"github.com/furrow-dev/furrow/coordinator/internal/spec"
	"github.com/furrow-dev/furrow/coordinator/internal/steps"
	"github.com/furrow-dev/furrow/harvester"
)

const storeTimeout = 5 * time.Second

// base is the record that a pass starts from: the kept one, with the owner that the Lease names and
// any spec that was proposed.
func (e *engine) base(ctx context.Context, observed snapshot.Snapshot) (record.Record, steps.Graph, error) {
	r := withOwner(e.Record, observed)
	owns := r.Owner == observed.Local.Side
	// Until it handed over, the other side kept the record. A failed save may have landed all the same.
	if e.Mode == Act && owns && r.Revision > 0 && (e.Record.Owner != r.Owner || observed.Local.StoreError != "") {
		if err := e.reload(ctx); err != nil {
			return e.Record, e.graph, err
		}
		r = withOwner(e.Record, observed)
	}
	if e.Mode == Act && owns {
		r = withCredentials(r.Migrated(), e.Secrets.CredentialsDigest())
	}
	if e.proposed == nil || !owns {
		return r, e.graph, nil
	}
	if len(spec.Changes(r.Spec, *e.proposed)) == 0 {
		e.settleProposal("")
		return r, e.graph, nil
	}
	accepted, err := steps.Accept(r, *e.proposed)
	var graph steps.Graph
	if err == nil {
		graph, err = steps.NewGraph(accepted)
	}
	if err != nil {
		e.settleProposal(err.Error())
		return r, e.graph, nil // a refusal is a finding, and the loop goes on
	}
	// Attempts made under the old spec prove nothing about the new one.
	if !e.forgotten {
		e.forgotten = true
		e.runner.forget()
		clear(observed.Attempts)
	}
	return accepted, graph, nil
}

func (e *engine) settleProposal(refusal string) {
	e.proposed = nil
	e.Board.Update(func(s *snapshot.Snapshot) { s.Local.RefusedChange = refusal })
}

func (e *engine) reload(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	stored, _, err := e.Store.Load(ctx)
	if err != nil {
		return err
	}
	graph, err := steps.NewGraph(stored)
	if err != nil {
		return err
	}
	e.Record, e.graph = stored, graph
	return nil
}

// keep makes the situation's record the engine's own, and stores it first if it must be stored.
func (e *engine) keep(ctx context.Context, s *situation.Situation, graph steps.Graph) error {
	if e.mustStore(s) {
		ctx, cancel := context.WithTimeout(ctx, storeTimeout)
		defer cancel()
		next := s.Record
		next.Revision++
		var err error
		if s.Record.Revision == 0 {
			err = e.Store.Put(ctx, next, e.Secrets)
		} else {
			err = e.Store.Save(ctx, next)
		}
		if err != nil {
			return err
		}
		s.Record = next
	}
	e.Record, e.graph = s.Record, graph
	return nil
}

func (e *engine) mustStore(s *situation.Situation) bool {
	switch {
	case e.Mode != Act:
		return false
	case s.Record.Revision == 0:
		// New secrets are not kept until preflight has shown that no VM of this name has older ones.
		return s.Record.Done(steps.Preflight.Name())
	case s.Local.Side == harvester.OwnerCluster && !s.Owns():
		return false
	}
	return !same(s.Record, e.Record)
}

// same compares the maps apart, as they grow with the cluster and reflection is slow.
func same(a, b record.Record) bool {
	if !maps.Equal(a.Nodes, b.Nodes) || !maps.Equal(a.Steps, b.Steps) || !maps.EqualFunc(a.Reported, b.Reported, time.Time.Equal) {
		return false
	}
	a.Nodes, a.Steps, a.Reported = b.Nodes, b.Steps, b.Reported
	return reflect.DeepEqual(a, b)
}

func (e *engine) noteStoreError(observed snapshot.Snapshot, err error) {
	message := ""
	if err != nil {
		message = err.Error()
	}
	if message != observed.Local.StoreError {
		e.Board.Update(func(s *snapshot.Snapshot) { s.Local.StoreError = message })
	}
}

// withCredentials reopens the step that gives the platform its copy, when Harvester's credentials are new.
func withCredentials(r record.Record, digest string) record.Record {
	if r.Credentials != digest {
		r = r.Clone()
		r.Credentials = digest
		delete(r.Steps, addons.ButlerProvider)
	}
	return r
}
