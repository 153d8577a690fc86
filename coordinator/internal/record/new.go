package record

import (
	"crypto/sha256"
	"fmt"
	"net"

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
			r.Nodes[node.Name] = newNode(r.UID, node.Name, old.Incarnation+1)
		}
	}
	if r.Bootstrap.Node == "" {
		r.Bootstrap.Node = nodes[0].Name
	}
	return r
}

// newNode derives the UUID and MAC, so that every copy of a record gives a node the same ones.
func newNode(clusterUID, name string, incarnation int) Node {
	seed := fmt.Appendf(nil, "%s/%s/%d", clusterUID, name, incarnation)
	sum := sha256.Sum256(seed)
	const locallyAdministeredUnicast = 0x02
	mac := append(net.HardwareAddr{locallyAdministeredUnicast}, sum[:5]...)
	return Node{Incarnation: incarnation, UUID: uuid.NewSHA1(uuid.NameSpaceOID, seed).String(), MAC: mac.String()}
}
