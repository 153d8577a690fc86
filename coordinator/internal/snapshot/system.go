package snapshot

import (
	"net/netip"
	"slices"
	"time"
)

// System is a node's operating state. The agent and the Talos API both report it.
type System struct {
	// Stage is Talos's: maintenance, booting, running, ... It is empty when unknown.
	Stage      string `json:"stage,omitempty"`
	TimeSynced bool   `json:"timeSynced,omitempty"`
	// Services is keyed by name: kubelet, etcd, ext-iscsid, ...
	Services    map[string]Service `json:"services,omitempty"`
	Links       []Link             `json:"links,omitempty"`
	Volumes     []Volume           `json:"volumes,omitempty"`
	Resolvers   []string           `json:"resolvers,omitempty"`
	TimeServers []string           `json:"timeServers,omitempty"`
}

// Service is a Talos system service.
type Service struct {
	// State is Talos's: Waiting, Preparing, Running, Failed, ...
	State     string `json:"state"`
	Healthy   bool   `json:"healthy,omitempty"`
	LastEvent string `json:"lastEvent,omitempty"`
}

// Link is a network interface.
type Link struct {
	Name      string         `json:"name"`
	MAC       string         `json:"mac,omitempty"`
	Up        bool           `json:"up"`
	MTU       int            `json:"mtu,omitempty"`
	Addresses []netip.Prefix `json:"addresses,omitempty"`
}

// Volume is a Talos volume. Only the agent knows the fields from ReadOnly on.
type Volume struct {
	// ID is Talos's: EPHEMERAL, or u-NAME for a user volume.
	ID     string `json:"id"`
	Phase  string `json:"phase"`
	Error  string `json:"error,omitempty"`
	Device string `json:"device,omitempty"`
	// DiskSerial is the serial number of the disk that Device is on.
	DiskSerial   string `json:"diskSerial,omitempty"`
	OnSystemDisk bool   `json:"onSystemDisk,omitempty"`
	// MountPath is empty while the volume is not mounted.
	MountPath   string        `json:"mountPath,omitempty"`
	ReadOnly    bool          `json:"readOnly,omitempty"`
	SizeBytes   uint64        `json:"sizeBytes,omitempty"`
	FreeBytes   uint64        `json:"freeBytes,omitempty"`
	SyncLatency time.Duration `json:"syncLatency,omitempty"`
}

// Running reports whether the service runs.
func (s System) Running(service string) bool { return s.Services[service].State == "Running" }

// Volume returns the volume with that ID.
func (s System) Volume(id string) (Volume, bool) {
	i := slices.IndexFunc(s.Volumes, func(v Volume) bool { return v.ID == id })
	if i < 0 {
		return Volume{}, false
	}
	return s.Volumes[i], true
}

// Prefix returns the address as a link holds it, with its prefix length.
func (s System) Prefix(address netip.Addr) (netip.Prefix, bool) {
	for _, link := range s.Links {
		for _, prefix := range link.Addresses {
			if prefix.Addr() == address {
				return prefix, true
			}
		}
	}
	return netip.Prefix{}, false
}

// Holds reports whether the address is on a link.
func (s System) Holds(address netip.Addr) bool {
	_, ok := s.Prefix(address)
	return ok
}
