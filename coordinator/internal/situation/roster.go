package situation

import (
	"maps"
	"reflect"

	"github.com/furrow-dev/furrow/coordinator/internal/record"
	"github.com/furrow-dev/furrow/coordinator/internal/spec"
)

// roster is what follows from a record's spec and nodes alone. It never changes, so situations can share it.
type roster struct {
	spec     spec.Spec
	recorded map[string]record.Node

	wanted, storage []spec.Node
	index           map[string]int
	byMAC           map[string]string
	// registries are the control planes', in their order.
	registries []string
}

func newRoster(r record.Record) roster {
	wanted := r.Spec.Nodes()
	made := roster{
		spec: r.Spec, recorded: maps.Clone(r.Nodes), wanted: wanted, storage: r.Spec.StorageNodes(),
		index: make(map[string]int, len(wanted)), byMAC: make(map[string]string, len(wanted)),
	}
	for i, node := range wanted {
		made.index[node.Name] = i
	}
	for _, address := range r.ControlPlaneAddresses() {
		made.registries = append(made.registries, ClusterRegistry(address))
	}
	// A node that the spec no longer has still answers for addresses until it is removed.
	for name := range r.Nodes {
		for _, mac := range r.MACs(name) {
			made.byMAC[mac] = name
		}
	}
	return made
}

func (o *roster) fits(r record.Record) bool {
	return maps.Equal(o.recorded, r.Nodes) && reflect.DeepEqual(o.spec, r.Spec)
}

// Place is the named node's index in Nodes.
func (o *roster) Place(name string) (int, bool) {
	i, ok := o.index[name]
	return i, ok
}

// StorageNodes is the spec's list of that name. The caller must not change it.
func (o *roster) StorageNodes() []spec.Node { return o.storage }

// NodeWithMAC names the node of ours that has the MAC.
func (o *roster) NodeWithMAC(mac string) (string, bool) {
	name, ok := o.byMAC[mac]
	return name, ok
}
