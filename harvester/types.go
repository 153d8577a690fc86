// Package harvester is the only code in Furrow that knows Harvester and KubeVirt. It creates and removes
// a cluster's VMs, watches them, checks beforehand that they can start, and keeps the Lease that admits
// one writer. What it reports is plain data, in which a zero value means "unknown".
package harvester

import (
	"net/netip"
	"time"
)

// Kubeconfig is one context of a kubeconfig file, with every file that it names inlined.
type Kubeconfig struct {
	// Data holds credentials, so it is left out of JSON.
	Data   []byte `json:"-"`
	Server string `json:"server"`
	// ExecPlugin is true when the credentials come from a program or an auth provider, and so work
	// only on this machine.
	ExecPlugin bool `json:"execPlugin,omitempty"`
	// Insecure is true when the file turns off TLS, or the check of the server's certificate.
	Insecure bool `json:"insecure,omitempty"`
}

// Target is a cluster's place on Harvester.
type Target struct {
	Cluster string `json:"cluster"`
	// ClusterUID proves ownership. While it is empty nothing is ours, and nothing can be changed.
	ClusterUID string `json:"clusterUID"`
	Namespace  string `json:"namespace"`
	// Network and Image are written namespace/name. A bare name is looked for in Namespace.
	Network string `json:"network"`
	Image   string `json:"image"`
}

// Machine is a VM to be made.
type Machine struct {
	// Name starts with the cluster's name and a hyphen.
	Name string `json:"name"`
	// Pool names the machines of this cluster that should not share a host.
	Pool string `json:"pool"`
	// Incarnation tells a replacement, and its disks, from the machine that it replaces.
	Incarnation int    `json:"incarnation"`
	UUID        string `json:"uuid"`
	MAC         string `json:"mac"`
	CPU         int    `json:"cpu"`
	MemoryMiB   int    `json:"memoryMiB"`
	RootGiB     int    `json:"rootGiB"`
	Disks       []Disk `json:"disks,omitempty"`
	// Static is set on a network without DHCP, and ManagedDHCP where Harvester's own must serve the machine.
	Static      *StaticAddress `json:"static,omitempty"`
	ManagedDHCP bool           `json:"managedDHCP,omitempty"`
	// Returning is set for a machine whose VM was deleted, and which is to have its own disks back.
	Returning bool `json:"returning,omitempty"`
}

// Disk is an empty data disk.
type Disk struct {
	// Serial is what the guest sees: at most 20 lower-case letters and digits, and not "root".
	Serial  string `json:"serial"`
	SizeGiB int    `json:"sizeGiB"`
	// StorageClass is empty for Harvester's default class.
	StorageClass string `json:"storageClass,omitempty"`
}

// State is what the watches show. A published State is never changed.
type State struct {
	// ObservedAt is when the rest last changed. While Synced is true, it still holds now.
	ObservedAt time.Time `json:"observedAt,omitzero"`
	// Synced is true while VMs, Claims and Lease are in step with Harvester: only then does absence
	// mean absence. Otherwise they keep their last known state.
	Synced bool `json:"synced"`
	// Failure says why Synced is false or, with Synced true, why Image or Network cannot be read.
	Failure *Failure `json:"failure,omitempty"`
	// VMs and Claims are keyed by name. They hold what is ours, and whatever else in the namespace has
	// a name that starts with the cluster's.
	VMs     map[string]VM    `json:"vms,omitempty"`
	Claims  map[string]Claim `json:"claims,omitempty"`
	Image   Image            `json:"image,omitzero"`
	Network Network          `json:"network,omitzero"`
	Lease   Lease            `json:"lease,omitzero"`
}

// FailureKind is a way in which Harvester's API cannot be used.
type FailureKind string

// The kinds of failure.
const (
	// FailureInternalAddress: the server's address works only on or inside Harvester itself.
	FailureInternalAddress FailureKind = "internal-address"
	// FailureRefused: the host is up and the port is closed.
	FailureRefused FailureKind = "refused"
	// FailureBlocked: nothing answers, or there is no route.
	FailureBlocked FailureKind = "blocked"
	FailureDNS     FailureKind = "dns"
	// FailureUnknownCA: the kubeconfig's CA did not sign the server's certificate.
	FailureUnknownCA FailureKind = "unknown-ca"
	// FailureCertificate: the server's certificate is for another name, or has expired.
	FailureCertificate FailureKind = "certificate"
	// FailureTokenRejected: the token or client certificate is not accepted.
	FailureTokenRejected FailureKind = "token-rejected"
	// FailureRightMissing: the credentials may not do Verb to Resource.
	FailureRightMissing FailureKind = "right-missing"
	// FailureNotHarvester: the server answers, but does not serve Resource.
	FailureNotHarvester FailureKind = "not-harvester"
	// FailureUnavailable: anything else, such as a server error or a dropped connection.
	FailureUnavailable FailureKind = "unavailable"
)

// Failure is a request that Harvester's API did not serve.
type Failure struct {
	Kind     FailureKind `json:"kind"`
	Server   string      `json:"server"`
	Verb     string      `json:"verb,omitempty"`
	Resource string      `json:"resource,omitempty"`
	Message  string      `json:"message"`
	// Since is when the request began to fail.
	Since time.Time `json:"since,omitzero"`
}

// VM is a virtual machine, with its running instance if it has one.
type VM struct {
	UID string `json:"uid"`
	// OwnerUID is the UID of the cluster that the VM is labelled with, if any.
	OwnerUID string `json:"ownerUID,omitempty"`
	Ours     bool   `json:"ours"`
	// Creator is the tool that made it, as Harvester's creator label says.
	Creator     string `json:"creator,omitempty"`
	Incarnation int    `json:"incarnation"`
	// Status is KubeVirt's: Starting, Running, Stopped, ErrorUnschedulable, ErrorPvcNotFound, ...
	Status string `json:"status,omitempty"`
	// Running says only that QEMU runs.
	Running    bool   `json:"running"`
	Deleting   bool   `json:"deleting,omitempty"`
	Host       string `json:"host,omitempty"`
	GuestAgent bool   `json:"guestAgent,omitempty"`
	// UUID and MAC are those in the VM's definition.
	UUID string `json:"uuid,omitempty"`
	MAC  string `json:"mac,omitempty"`
	// Addresses are all those of the interface on the target's network, in Harvester's order. They may
	// lag, and may include link-local addresses and the VIP.
	Addresses    []netip.Addr `json:"addresses,omitempty"`
	CreatedAt    time.Time    `json:"createdAt,omitzero"`
	RunningSince time.Time    `json:"runningSince,omitzero"`
	// Reason and Message say why the VM does not run, when Harvester says so.
	Reason  string `json:"reason,omitempty"`
	Message string `json:"message,omitempty"`
	// Claims names the VM's disks.
	Claims []string `json:"claims,omitempty"`
	// Size is what the VM is defined with, and RunningSize what its running instance was started with.
	Size        Size `json:"size,omitzero"`
	RunningSize Size `json:"runningSize,omitzero"`
	// Disks are in the order of Claims.
	Disks []DiskSize `json:"disks,omitempty"`
	// DisksOutgrown is true when a disk was enlarged after the running instance had started. Talos
	// grows its partitions only as it boots.
	DisksOutgrown bool `json:"disksOutgrown,omitempty"`
	// Events are the latest warnings about the VM, its launcher pod and its claims, newest first. They
	// are left out while it runs.
	Events []Event `json:"events,omitempty"`
}

// ReasonQuota is the Reason of a VM that Harvester stopped for lack of quota. It does not restart by itself.
const ReasonQuota = "InsufficientResourceQuota"

// Event is a Warning event.
type Event struct {
	// Kind and Name are those of the object that it is about.
	Kind    string    `json:"kind"`
	Name    string    `json:"name"`
	Reason  string    `json:"reason"`
	Message string    `json:"message"`
	At      time.Time `json:"at,omitzero"`
}

// Claim is a disk: a PersistentVolumeClaim.
type Claim struct {
	UID string `json:"uid"`
	// Ours is true when the name holds this cluster's UID.
	Ours bool `json:"ours"`
	// Phase is Kubernetes's: Pending, Bound or Lost.
	Phase        string `json:"phase,omitempty"`
	StorageClass string `json:"storageClass,omitempty"`
	Deleting     bool   `json:"deleting,omitempty"`
	// UsedBy names the VM that has it as a disk, if any.
	UsedBy    string    `json:"usedBy,omitempty"`
	CreatedAt time.Time `json:"createdAt,omitzero"`
}

// Image is the target's VM image.
type Image struct {
	// Known is true once the images have been listed. Until then Found means nothing.
	Known bool `json:"known"`
	Found bool `json:"found"`
	// Importable is true for an image that ImportImage can fetch. It has Name and URL before it is Found.
	Importable bool `json:"importable,omitempty"`
	// Name is the object's namespace/name, also when the target gave its display name.
	Name        string `json:"name,omitempty"`
	DisplayName string `json:"displayName,omitempty"`
	// Nearest holds existing images, the most alike first, when it was not found. Each is written
	// namespace/name, followed by the display name in brackets where that differs.
	Nearest []string `json:"nearest,omitempty"`
	// URL is where it was downloaded from, without credentials or query.
	URL      string `json:"url,omitempty"`
	Imported bool   `json:"imported,omitempty"`
	// Progress is a percentage.
	Progress int `json:"progress,omitempty"`
	// Failed is true when Harvester has given up importing. FailureReason is also set while it retries.
	Failed        bool   `json:"failed,omitempty"`
	FailureReason string `json:"failureReason,omitempty"`
	// Attempts counts the imports that failed.
	Attempts         int       `json:"attempts,omitempty"`
	CreatedAt        time.Time `json:"createdAt,omitzero"`
	StorageClass     string    `json:"storageClass,omitempty"`
	VirtualSizeBytes int64     `json:"virtualSizeBytes,omitempty"`
	// ISO and Compressed are the two kinds of image that never boot as a disk. Evidence says how it is known.
	ISO        bool   `json:"iso,omitempty"`
	Compressed bool   `json:"compressed,omitempty"`
	Evidence   string `json:"evidence,omitempty"`
}

// Network is the target's VM network.
type Network struct {
	// Known is true once the networks have been listed. Until then Found means nothing.
	Known bool `json:"known"`
	Found bool `json:"found"`
	// Name and each of Nearest are written namespace/name.
	Name    string   `json:"name,omitempty"`
	Nearest []string `json:"nearest,omitempty"`
	// Ready is false only when Harvester says so. It says nothing of DHCP or the switches.
	Ready          bool   `json:"ready,omitempty"`
	ClusterNetwork string `json:"clusterNetwork,omitempty"`
	// CIDR and Gateway are zero when Harvester does not know them, or calls them outdated.
	CIDR    netip.Prefix `json:"cidr,omitzero"`
	Gateway netip.Addr   `json:"gateway,omitzero"`
	// Connectivity is the result of Harvester's own last probe: "true", "false", "DHCP failed",
	// "ping failed", or empty.
	Connectivity string `json:"connectivity,omitempty"`
	// StorageNetwork is true for the network that Harvester keeps for Longhorn. VMs must not use it.
	StorageNetwork bool `json:"storageNetwork,omitempty"`
	// ManagedDHCP is true when Harvester's DHCP addon has a pool for it.
	ManagedDHCP bool `json:"managedDHCP,omitempty"`
}

// Owner is the side of the pivot that may act.
type Owner string

// The owners.
const (
	OwnerWorkstation Owner = "workstation"
	OwnerCluster     Owner = "cluster"
)

// Lease says who may act on the cluster.
type Lease struct {
	Exists     bool   `json:"exists"`
	ClusterUID string `json:"clusterUID,omitempty"`
	Owner      Owner  `json:"owner,omitempty"`
	// Epoch starts at 1 and grows by one with each change of owner.
	Epoch int64 `json:"epoch,omitempty"`
	// Holder is the process that acts, or did until it died. It is empty when none does.
	Holder string `json:"holder,omitempty"`
	// RenewedAt is on the holder's clock.
	RenewedAt time.Time `json:"renewedAt,omitzero"`
}

// Preflight is what Check found. With Failure set, the rest is incomplete.
type Preflight struct {
	CheckedAt time.Time `json:"checkedAt,omitzero"`
	Failure   *Failure  `json:"failure,omitempty"`
	Image     Image     `json:"image,omitzero"`
	Network   Network   `json:"network,omitzero"`
	Lease     Lease     `json:"lease,omitzero"`
	// VMs holds the same as State's.
	VMs map[string]VM `json:"vms,omitempty"`
	// NamespaceMissing is true when the target's namespace does not exist.
	NamespaceMissing bool        `json:"namespaceMissing,omitempty"`
	MissingRights    []Right     `json:"missingRights,omitempty"`
	Shortfalls       []Shortfall `json:"shortfalls,omitempty"`
	// SmallRoots names the machines whose root disk is smaller than Image.VirtualSizeBytes.
	SmallRoots     []string       `json:"smallRoots,omitempty"`
	UnknownClasses []UnknownClass `json:"unknownClasses,omitempty"`
	Foreign        []Foreign      `json:"foreign,omitempty"`
	Refusals       []Refusal      `json:"refusals,omitempty"`
	NotChecked     []NotChecked   `json:"notChecked,omitempty"`
	TakenMACs      []TakenMAC     `json:"takenMACs,omitempty"`
	// DHCP is looked at only for machines that ask for it.
	DHCP ManagedDHCP `json:"dhcp,omitzero"`
}

// Right is a permission on Harvester.
type Right struct {
	Verb string `json:"verb"`
	// Resource is written as kubectl takes it, such as virtualmachines.kubevirt.io.
	Resource  string `json:"resource"`
	Namespace string `json:"namespace,omitempty"`
}

// Resource is something that can run short.
type Resource string

// The resources. CPU is counted in thousandths of a core, hosts by number, and the others in bytes.
const (
	ResourceCPU    Resource = "cpu"
	ResourceMemory Resource = "memory"
	ResourceDisk   Resource = "disk"
	ResourceHosts  Resource = "hosts"
)

// Shortfall is a lack of room for the machines that do not exist yet.
type Shortfall struct {
	Resource Resource `json:"resource"`
	// Quota names the ResourceQuota that sets the limit. It is empty when the hosts do.
	Quota     string `json:"quota,omitempty"`
	Needed    int64  `json:"needed"`
	Available int64  `json:"available"`
	// Machines are those that find no room.
	Machines []string `json:"machines,omitempty"`
	// Degraded is true when the VMs would still start, with fewer disk replicas than their class asks for.
	Degraded bool `json:"degraded,omitempty"`
	// Message gives the figures, and how they were counted, in a sentence.
	Message string `json:"message"`
}

// UnknownClass is a data disk's storage class that does not exist.
type UnknownClass struct {
	// Name is empty when a disk asks for the default class and there is none.
	Name    string   `json:"name"`
	Nearest []string `json:"nearest,omitempty"`
}

// Foreign is an object that has a name which this cluster needs, and that must not be used.
type Foreign struct {
	// Kind is VirtualMachine, PersistentVolumeClaim or Lease.
	Kind string `json:"kind"`
	Name string `json:"name"`
	// OwnerUID is the UID of the cluster that it belongs to, if that is known.
	OwnerUID string `json:"ownerUID,omitempty"`
	// Owner describes whose it is, in words.
	Owner string `json:"owner"`
}

// Refusal is Harvester's answer to a dry run of creating a machine.
type Refusal struct {
	Machine string `json:"machine"`
	Message string `json:"message"`
}

// NotChecked is an optional check that could not be made.
type NotChecked struct {
	Check  string `json:"check"`
	Reason string `json:"reason"`
}
