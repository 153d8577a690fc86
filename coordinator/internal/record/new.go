package record

import (
	"github.com/google/uuid"

	"github.com/furrow-dev/furrow/coordinator/internal/spec"
	"github.com/furrow-dev/furrow/harvester"
)

// New starts the record of a cluster that does not exist yet.
func New(s spec.Spec) Record {
	r := Record{Format: Format, UID: uuid.NewString(), Owner: harvester.OwnerWorkstation}
	return r.WithSpec(s)
}

// WithSpec returns the record with s as its spec, and with an identity for each node that is new.
func (r Record) WithSpec(s spec.Spec) Record {
	r = r.Clone()
	r.Spec = s
	nodes := s.Nodes()
	for _, node := range nodes {
		if old, known := r.Nodes[node.Name]; !known || old.Removed {
			r.Incarnate(node.Name, old.Incarnation+1)
		}
	}
	if r.Bootstrap.Node == "" {
		r.Bootstrap.Node = nodes[0].Name
	}
	return r
}
