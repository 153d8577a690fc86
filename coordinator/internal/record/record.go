// Package record holds what Furrow cannot observe and so must remember about a cluster. A change to
// it is stored before the action that depends on it.
package record

import (
	"maps"
	"net/netip"
	"time"

	"github.com/furrow-dev/furrow/coordinator/internal/spec"
	"github.com/furrow-dev/furrow/harvester"
)

// Format is the newest record format that this build reads, and the one that it writes.
const Format = 2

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
	// Credentials is a short digest of the Harvester kubeconfig that the owner last used.
	Credentials string `json:"credentials,omitempty"`
	// Plain is set for a cluster that was built before Furrow installed the platform.
	Plain bool `json:"plain,omitempty"`
	// Upgrade is zero until the spec of a running cluster changes Talos. Until then the image decides.
	Upgrade Upgrade `json:"upgrade,omitzero"`
	Backup  Backup  `json:"backup,omitzero"`
	Restore Restore `json:"restore,omitzero"`
	// Steps is keyed by step name. A step that rolls a change out exists only while it has an entry.
	Steps  map[string]Step `json:"steps,omitempty"`
	Ports  Ports           `json:"ports,omitzero"`
	Images Images          `json:"images,omitzero"`
	// Reported holds when each current finding's condition began, so that a process that only
	// looks need not wait out the hold-off again.
	Reported map[string]time.Time `json:"reported,omitempty"`
}

// Bootstrap says which node alone may start etcd, and whether that is over.
type Bootstrap struct {
	Node string `json:"node"`
	// Latched is set as soon as any etcd member is seen, and never cleared.
	Latched bool `json:"latched,omitempty"`
}

// Upgrade is the Talos that every node must reach.
type Upgrade struct {
	Version string `json:"version"`
	// Schematic is set only once the spec has changed it. Otherwise each node keeps its own.
	Schematic string `json:"schematic,omitempty"`
}

// NeedsUpgrade reports whether a node with that Talos must be upgraded.
func (r Record) NeedsUpgrade(version, schematic string) bool {
	u := r.Upgrade
	return u.Version != "" && (version != u.Version || u.Schematic != "" && schematic != u.Schematic)
}

// Step is a step's history. Only a change to the spec, or a new machine, reopens one with a finish time.
type Step struct {
	StartedAt  time.Time `json:"startedAt,omitzero"`
	FinishedAt time.Time `json:"finishedAt,omitzero"`
	// Unchecked says what the step's gate could not check for want of an agent.
	Unchecked string `json:"unchecked,omitempty"`
	// Restart is the step's latest restart of its node.
	Restart Restart `json:"restart,omitzero"`
}

// Restart is stored before a node is restarted, so that any leader can tell when it is back.
type Restart struct {
	// FromBoot is the ID of the boot that is to end.
	FromBoot string    `json:"fromBoot"`
	At       time.Time `json:"at"`
	// Count includes this one.
	Count int `json:"count"`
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
	// Committed is the age of the source that they were built from, which orders releases.
	Committed time.Time `json:"committed,omitzero"`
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
