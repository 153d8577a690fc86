package snapshot

import (
	"net/netip"
	"time"

	"github.com/furrow-dev/furrow/harvester"
)

// Snapshot is all that is known of a cluster at one moment.
type Snapshot struct {
	// StartedAt is when this process began to observe.
	StartedAt time.Time       `json:"startedAt,omitzero"`
	Harvester harvester.State `json:"harvester,omitzero"`
	// Preflight is the latest check of Harvester by this process, or nil.
	Preflight *harvester.Preflight `json:"preflight,omitempty"`
	// Nodes is keyed by node name.
	Nodes      map[string]Node `json:"nodes,omitempty"`
	Kubernetes Kubernetes      `json:"kubernetes,omitzero"`
	Local      Local           `json:"local,omitzero"`
	Standby    Standby         `json:"standby,omitzero"`
	// Attempts is keyed by action.
	Attempts map[string]Attempt `json:"attempts,omitempty"`
	// Progress is keyed by step name, and holds when the step last got further.
	Progress map[string]time.Time `json:"progress,omitempty"`
	// DeadSince is keyed by node name, and holds since when this process has had proof of its death.
	DeadSince map[string]time.Time `json:"deadSince,omitempty"`
	// Suspected is keyed by finding, and holds since when its condition has been true.
	Suspected map[string]time.Time `json:"suspected,omitempty"`
}

// Node is what a node's own two sources say.
type Node struct {
	Talos Talos `json:"talos,omitzero"`
	Agent Agent `json:"agent,omitzero"`
	// KubeletSince is when the Talos API first showed the running kubelet.
	KubeletSince time.Time `json:"kubeletSince,omitzero"`
	// Incarnation is the one that the observers look for. It is 0 in what an earlier release saved.
	Incarnation int `json:"incarnation,omitempty"`
	// ReconfiguredAt is when this process last changed the node's config without a reboot.
	ReconfiguredAt time.Time `json:"reconfiguredAt,omitzero"`
}

// Local is the observing process itself.
type Local struct {
	// Side is the side of the pivot that it runs on.
	Side harvester.Owner `json:"side"`
	// Node is the node that an in-cluster coordinator runs on.
	Node       string `json:"node,omitempty"`
	MetricsURL string `json:"metricsURL,omitempty"`
	// Acting is false for a process that only looks.
	Acting bool `json:"acting"`
	// Registry is where the nodes should reach the workstation's image registry.
	Registry netip.AddrPort `json:"registry,omitzero"`
	// PulledAt is when a node last asked that registry for something.
	PulledAt time.Time `json:"pulledAt,omitzero"`
	// AgentImage and CoordinatorImage are the digests of the images that it can serve.
	AgentImage       string `json:"agentImage,omitempty"`
	CoordinatorImage string `json:"coordinatorImage,omitempty"`
	// Committed is the age of their source, if this process built them.
	Committed time.Time `json:"committed,omitzero"`
	// DeployedAt is the Lease's epoch when this in-cluster coordinator was deployed.
	DeployedAt int64 `json:"deployedAt,omitempty"`
	// ExecPlugin is true when Harvester's credentials come from a program on the workstation.
	ExecPlugin bool `json:"execPlugin,omitempty"`
	// InsecureHarvester is true when the kubeconfig says not to check Harvester's certificate.
	InsecureHarvester bool `json:"insecureHarvester,omitempty"`
	// StoreError says why the record cannot be saved. No new action starts meanwhile.
	StoreError string `json:"storeError,omitempty"`
	// RefusedChange says why the custom resource's spec was not accepted.
	RefusedChange string `json:"refusedChange,omitempty"`
	Approvals
	// WriteFailure is why the last write to Harvester failed. Watches can outlast the right to write.
	WriteFailure *harvester.Failure `json:"writeFailure,omitempty"`
	// RefusedBy is Harvester's Lease, while it keeps this process from acting.
	RefusedBy *harvester.Lease `json:"refusedBy,omitempty"`
}

// Approvals are the UIDs of VMs that may be deleted, with their disks. Their names are the custom resource's.
type Approvals struct {
	// ApprovedRemovals count only for nodes that the spec no longer has.
	ApprovedRemovals []string `json:"approvedRemovals,omitempty"`
	// ApprovedReplacements ask for a new machine in each one's place.
	ApprovedReplacements []string `json:"approvedReplacements,omitempty"`
}

// Standby is the leading in-cluster coordinator, as the workstation hears it.
type Standby struct {
	ObservedAt time.Time `json:"observedAt,omitzero"`
	Answering  bool      `json:"answering"`
	Error      string    `json:"error,omitempty"`
	Node       string    `json:"node,omitempty"`
	// DeployedAt tells the coordinator of this pivot from one that an earlier pivot left.
	DeployedAt int64 `json:"deployedAt,omitempty"`
	// Unreached lists what it cannot reach yet. It has proved itself when it answers and lists nothing.
	Unreached []Unreached `json:"unreached,omitempty"`
}

// Unreached is something that a coordinator needs and cannot reach.
type Unreached struct {
	What string `json:"what"`
	// Node is set when it is on a node.
	Node   string `json:"node,omitempty"`
	Reason string `json:"reason,omitempty"`
}

func (u Unreached) String() string {
	if u.Reason == "" {
		return u.What
	}
	return u.What + " (" + u.Reason + ")"
}

// Attempt is how an action has fared in this process.
type Attempt struct {
	Running bool `json:"running,omitempty"`
	// Succeeded, Error, Reason and Permanent describe the last attempt that ended.
	Succeeded bool   `json:"succeeded,omitempty"`
	Error     string `json:"error,omitempty"`
	// Reason classifies the error, in the words of the package that raised it.
	Reason string `json:"reason,omitempty"`
	// Permanent is true for a refusal that is not retried.
	Permanent bool      `json:"permanent,omitempty"`
	EndedAt   time.Time `json:"endedAt,omitzero"`
	// Failures counts failures in a row, the first of which ended at FailingSince.
	Failures     int       `json:"failures,omitempty"`
	FailingSince time.Time `json:"failingSince,omitzero"`
}

// Tried reports whether an attempt has ended.
func (a Attempt) Tried() bool { return !a.EndedAt.IsZero() }
