// Package situation joins the record and the Snapshot, and answers the questions that steps and
// diagnosis rules both ask of them. Everything in it is a pure function.
package situation

import (
	"slices"
	"time"

	"github.com/furrow-dev/furrow/coordinator/internal/finding"
	"github.com/furrow-dev/furrow/coordinator/internal/record"
	"github.com/furrow-dev/furrow/coordinator/internal/snapshot"
	"github.com/furrow-dev/furrow/coordinator/internal/spec"
)

// Situation is a cluster at one moment. Make one with New.
type Situation struct {
	Spec   spec.Spec
	Record record.Record
	snapshot.Snapshot
	Now time.Time
	// Nodes are in the spec's order: control planes, then workers.
	Nodes []Node

	roster
}

// New joins a record and a Snapshot.
func New(r record.Record, observed snapshot.Snapshot, now time.Time) *Situation {
	return new(newRoster(r)).situation(r, observed, now)
}

// Next is New, but cheaper while the spec and the record's nodes are those of s, which may be nil.
func (s *Situation) Next(r record.Record, observed snapshot.Snapshot, now time.Time) *Situation {
	if s == nil || !s.fits(r) {
		return New(r, observed, now)
	}
	return s.situation(r, observed, now)
}

func (o *roster) situation(r record.Record, observed snapshot.Snapshot, now time.Time) *Situation {
	s := &Situation{Spec: r.Spec, Record: r, Snapshot: observed, Now: now, Nodes: make([]Node, len(o.wanted)), roster: *o}
	for i, wanted := range o.wanted {
		s.Nodes[i] = s.join(wanted)
	}
	return s
}

// Node returns the named node, or the zero Node.
func (s *Situation) Node(name string) Node {
	if i, ok := s.Place(name); ok {
		return s.Nodes[i]
	}
	return Node{}
}

// ControlPlanes lists the control plane nodes.
func (s *Situation) ControlPlanes() []Node {
	return slices.Clip(s.Nodes[:s.Spec.Cluster.ControlPlane.Replicas])
}

// Owns reports whether the observing process is on the side that owns the cluster.
func (s *Situation) Owns() bool { return s.Record.Owner == s.Local.Side }

// HoldOff is how long a finding's condition must last: the cluster file's figure, else standard.
func (s *Situation) HoldOff(code finding.Code, standard time.Duration) time.Duration {
	if set, ok := s.Spec.Diagnosis.HoldOffs[string(code)]; ok {
		return time.Duration(set)
	}
	return standard
}

// Age is how long ago a moment was.
func (s *Situation) Age(of time.Time) time.Duration { return s.Now.Sub(of) }
