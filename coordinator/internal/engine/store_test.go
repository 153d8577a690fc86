package engine_test

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"time"

	"github.com/furrow-dev/furrow/coordinator/internal/record"
	"github.com/furrow-dev/furrow/coordinator/internal/spec"
	"github.com/furrow-dev/furrow/coordinator/internal/steps"
	"github.com/furrow-dev/furrow/coordinator/internal/store"
	"github.com/furrow-dev/furrow/harvester"
)

// disk is a state directory, or the cluster's resource. It outlives processes.
type disk struct {
	name      string
	record    record.Record
	secrets   record.Secrets
	fullUntil time.Time
}

func (d *disk) holds(r record.Record) bool {
	stored, _ := json.Marshal(d.record)
	other, _ := json.Marshal(r)
	return string(stored) == string(other)
}

// replace stores a record, and checks that it forgets nothing. A new spec or machine may reopen steps.
func (s *sim) replace(d *disk, next record.Record) {
	last := d.record
	if last.Revision > 0 && last.UID != next.UID || last.Bootstrap.Latched && !next.Bootstrap.Latched {
		s.t.Errorf("%s lost its cluster's UID or its latch", d.name)
	}
	for step := range last.Steps {
		if last.Done(step) && !next.Done(step) && step != steps.Preflight.Name() && len(spec.Changes(last.Spec, next.Spec)) == 0 && maps.Equal(last.Nodes, next.Nodes) {
			s.t.Errorf("%s reopened step %s", d.name, step)
		}
	}
	d.record = next.Clone()
}

func (p *process) Load(context.Context) (record.Record, record.Secrets, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.disk.record.Revision == 0 {
		return record.Record{}, record.Secrets{}, store.ErrNotFound
	}
	return p.disk.record.Clone(), p.disk.secrets, nil
}

func (p *process) Put(_ context.Context, r record.Record, secrets record.Secrets) error {
	return p.save(func() error {
		p.replace(p.disk, r)
		p.disk.secrets = secrets
		return nil
	})
}

func (p *process) Save(_ context.Context, r record.Record) error {
	return p.save(func() error {
		if r.Revision != p.disk.record.Revision+1 {
			return store.ErrStale
		}
		// No Lease guards the store, so here the engine alone keeps the writers to one.
		if p.side == harvester.OwnerCluster && p.lease.Owner != p.side {
			p.t.Errorf("the standby saved the record while the workstation owned the cluster")
		}
		p.replace(p.disk, r)
		return nil
	})
}

func (p *process) save(change func() error) error {
	return p.write("save "+p.disk.name, func() error {
		if time.Now().Before(p.disk.fullUntil) {
			return errors.New("no space left on device")
		}
		return change()
	})
}
