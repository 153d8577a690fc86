package snapshot

import (
	"net/netip"
	"time"
)

// TalosAccess is what answers on an address's Talos port.
type TalosAccess string

// The answers.
const (
	TalosUnknown     TalosAccess = ""
	TalosRefused     TalosAccess = "refused" // the host is up and the port is closed
	TalosSilent      TalosAccess = "silent"  // nothing answers
	TalosMaintenance TalosAccess = "maintenance"
	TalosOurs        TalosAccess = "ours"    // it presents our CA and accepts our certificate
	TalosForeign     TalosAccess = "foreign" // another cluster's Talos, or no Talos at all
)

// Identity says whether the machine at an address is the VM that should be there.
type Identity string

// The results of comparing UUID and MAC.
const (
	IdentityUnknown  Identity = ""
	IdentityMatches  Identity = "matches"
	IdentityMismatch Identity = "mismatch"
)

// Talos is one node as its Talos API shows it. Everything below Identity is empty unless Access is
// TalosMaintenance or TalosOurs.
type Talos struct {
	Address    netip.Addr  `json:"address,omitzero"`
	ObservedAt time.Time   `json:"observedAt,omitzero"`
	Access     TalosAccess `json:"access,omitempty"`
	// Since is when Access took its value.
	Since    time.Time `json:"since,omitzero"`
	Error    string    `json:"error,omitempty"`
	Identity Identity  `json:"identity,omitempty"`
	UUID     string    `json:"uuid,omitempty"`
	MACs     []string  `json:"macs,omitempty"`

	System
	Version string `json:"version,omitempty"`
	// Extensions holds names such as "iscsi-tools"; Schematic is the image's schematic ID.
	Extensions []string `json:"extensions,omitempty"`
	Schematic  string   `json:"schematic,omitempty"`
	SystemDisk string   `json:"systemDisk,omitempty"`
	// Mirrors are the endpoints from which the node's config has it pull Furrow's images. It is nil
	// until the config has been read.
	Mirrors []string `json:"mirrors"`
	// PodImages are the images of the static pods in the node's config.
	PodImages []string `json:"podImages,omitempty"`
	Etcd      Etcd     `json:"etcd,omitzero"`
	// TimeFailures are the failures of a configured node's latest round of time sync, until it succeeds.
	TimeFailures []TimeFailure `json:"timeFailures,omitempty"`
}

// TimeFailure is why one time server gave no time, as Talos logged it.
type TimeFailure struct {
	Server string `json:"server"`
	// Lookup is true when the server's name did not resolve, so that it was never asked.
	Lookup bool   `json:"lookup,omitempty"`
	Error  string `json:"error"`
}

// Etcd is a control plane's part in etcd.
type Etcd struct {
	// HasData is true when the node's etcd data directory is not empty.
	HasData bool `json:"hasData,omitempty"`
	// DataKnown is true when the directory could be listed. Without it, a false HasData proves nothing:
	// the directory is missing until the node has mounted its disk.
	DataKnown bool `json:"dataKnown,omitempty"`
	// Members is the cluster as this node's member sees it.
	Members []EtcdMember `json:"members,omitempty"`
	// Error says why a node with data did not list the members. A learner never does.
	Error string `json:"error,omitempty"`
}

// EtcdMember is one member of an etcd cluster.
type EtcdMember struct {
	ID       uint64   `json:"id,string"`
	Hostname string   `json:"hostname"`
	PeerURLs []string `json:"peerURLs,omitempty"`
	Learner  bool     `json:"learner,omitempty"`
}
