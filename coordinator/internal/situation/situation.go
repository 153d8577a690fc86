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

	index map[string]int
	byMAC map[string]string
	// registries are the control planes', in their order.
	registries []string
}

// New joins a record and a Snapshot.
func New(r record.Record, observed snapshot.Snapshot, now time.Time) *Situation {
	nodes := r.Spec.Nodes()
	s := &Situation{
		Spec: r.Spec, Record: r, Snapshot: observed, Now: now, Nodes: make([]Node, len(nodes)),
		index: make(map[string]int, len(nodes)), byMAC: make(map[string]string, len(nodes)),
	}
	for i, wanted := range nodes {
		s.Nodes[i], s.index[wanted.Name] = s.join(wanted), i
	}
	for _, address := range r.ControlPlaneAddresses() {
		s.registries = append(s.registries, ClusterRegistry(address))
	}
	// A node that the spec no longer has still answers for addresses until it is removed.
	for name := range r.Nodes {
		for _, mac := range r.MACs(name) {
			s.byMAC[mac] = name
		}
	}
	return s
}

// Node returns the named node, or the zero Node.
func (s *Situation) Node(name string) Node {
	if i, ok := s.index[name]; ok {
		return s.Nodes[i]
	}
	return Node{}
}

// NodeWithMAC names the node of ours that has the MAC.
func (s *Situation) NodeWithMAC(mac string) (string, bool) {
	name, ok := s.byMAC[mac]
	return name, ok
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
