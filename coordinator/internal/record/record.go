// Package record holds what Furrow cannot observe and so must remember about a cluster. A change to
// it is stored before the action that depends on it.
package record

import (
	"cmp"
	"maps"
	"net/netip"
	"slices"
	"time"

	"github.com/furrow-dev/furrow/coordinator/internal/spec"
	"github.com/furrow-dev/furrow/harvester"
)

// Format is the newest record format that this build reads, and the one that it writes.
const Format = 1

// Record is one cluster's history. It holds no secret: those are in Secrets.
type Record struct {
	Format int `json:"format"`
	// Revision counts saves, so that a store can refuse a write made from an old copy. It is 0
	// until the record is first stored.
	Revision int64  `json:"revision"`
	UID      string `json:"uid"`
	// Spec is the last spec that was accepted.
	Spec spec.Spec `json:"spec"`
	// Owner and Epoch are those last seen on Harvester's Lease, which decides.
	Owner     harvester.Owner `json:"owner"`
	Epoch     int64           `json:"epoch"`
	Nodes     map[string]Node `json:"nodes"`
	Bootstrap Bootstrap       `json:"bootstrap"`
	// Configuring is set before the first machine config is sent. What configs hold is fixed from then on.
	Configuring bool `json:"configuring,omitempty"`
	// Destroying is set before the first VM is removed. Only another destroy may follow.
	Destroying bool `json:"destroying,omitempty"`
	// Steps is keyed by step name.
	Steps  map[string]Step `json:"steps,omitempty"`
	Ports  Ports           `json:"ports,omitzero"`
	Images Images          `json:"images,omitzero"`
	// Reported holds when each current finding's condition began, so that a process that only
	// looks need not wait out the hold-off again.
	Reported map[string]time.Time `json:"reported,omitempty"`
}

// Node is one incarnation of a machine.
type Node struct {
	Incarnation int    `json:"incarnation"`
	UUID        string `json:"uuid"`
	MAC         string `json:"mac"`
	// VMUID is the UID of its VM, once that has been seen.
	VMUID string `json:"vmUID,omitempty"`
	// RemovalApproved is set once an approval has named VMUID, for a node that the spec no longer has.
	RemovalApproved bool `json:"removalApproved,omitempty"`
	// Removed is set when nothing of it is left. The entry stays, so that the name's next node is a new incarnation.
	Removed bool `json:"removed,omitempty"`
	// Address is where the machine last proved its identity.
	Address netip.Addr `json:"address,omitzero"`
	// ConfiguredAddress is the address that it had when it took its config.
	ConfiguredAddress netip.Addr `json:"configuredAddress,omitzero"`
}

// Bootstrap says which node alone may start etcd, and whether that is over.
type Bootstrap struct {
	Node string `json:"node"`
	// Latched is set as soon as any etcd member is seen, and never cleared.
	Latched bool `json:"latched,omitempty"`
}

// Step is a step's history. A step with a finish time is never reopened.
type Step struct {
	StartedAt  time.Time `json:"startedAt,omitzero"`
	FinishedAt time.Time `json:"finishedAt,omitzero"`
	// Unchecked says what the step's gate could not check for want of an agent.
	Unchecked string `json:"unchecked,omitempty"`
}

// Ports are where the workstation listens. They are kept because node configs and scrapers name them.
type Ports struct {
	Registry int `json:"registry"`
	Metrics  int `json:"metrics"`
}

// Images holds the digests of Furrow's own images.
type Images struct {
	Agent       string `json:"agent,omitempty"`
	Coordinator string `json:"coordinator,omitempty"`
	// Pulled is set once a node has reached the coordinator's registry.
	Pulled bool `json:"pulled,omitempty"`
}

// Name is the cluster's name.
func (r Record) Name() string { return r.Spec.Cluster.Name }

// Done reports whether the step has finished.
func (r Record) Done(step string) bool { return !r.Steps[step].FinishedAt.IsZero() }

// Clone returns a copy whose maps can be changed freely.
func (r Record) Clone() Record {
	r.Nodes = cloned(r.Nodes)
	r.Steps = cloned(r.Steps)
	r.Reported = cloned(r.Reported)
	return r
}

// Leaving lists the nodes that the spec no longer has and that are not removed yet, the last first.
func (r Record) Leaving() []string {
	left := maps.Clone(r.Nodes)
	for _, node := range r.Spec.Nodes() {
		delete(left, node.Name)
	}
	maps.DeleteFunc(left, func(_ string, node Node) bool { return node.Removed })
	return slices.SortedFunc(maps.Keys(left), func(a, b string) int { return cmp.Or(len(b)-len(a), cmp.Compare(b, a)) })
}

// Unapproved lists the leaving nodes whose VMs may not be deleted yet.
func (r Record) Unapproved() []string {
	return slices.DeleteFunc(r.Leaving(), func(name string) bool { return r.Nodes[name].RemovalApproved || r.Nodes[name].VMUID == "" })
}

// ControlPlaneAddresses lists the proven addresses of the control planes, in node order.
func (r Record) ControlPlaneAddresses() []netip.Addr {
	var addresses []netip.Addr
	for _, node := range r.Spec.Nodes() {
		if address := r.Nodes[node.Name].Address; node.Role == spec.ControlPlane && address.IsValid() {
			addresses = append(addresses, address)
		}
	}
	return slices.Clip(addresses)
}

// Endpoint is the Kubernetes API's address: the VIP, or else the first control plane's once known.
func (r Record) Endpoint() netip.Addr {
	if vip := r.Spec.Network.VIP; vip.IsValid() {
		return vip
	}
	return r.Nodes[r.Bootstrap.Node].Address
}

// Target says where on Harvester the cluster lives.
func (r Record) Target() harvester.Target {
	h := r.Spec.ProviderConfig.Harvester
	return harvester.Target{
		Cluster: r.Name(), ClusterUID: r.UID, Namespace: h.Namespace, Network: h.NetworkName, Image: h.ImageName,
	}
}

func cloned[V comparable](m map[string]V) map[string]V {
	out := make(map[string]V, len(m))
	maps.Copy(out, m)
	return out
}
