// Package machine is the contract between the lab's hypervisor and the Talos stand-in: what a VM's
// hardware and disk image give the system that boots on it.
//
// The hypervisor starts `furrow-lab-node FILE` as pid 1 of fresh net, mount, pid, uts, ipc and cgroup
// namespaces inside the lab's user namespace. FILE holds a Machine as JSON. The net namespace has lo and
// one link, both down and without addresses. Mounts are left to the guest. When the process exits with
// ExitReboot the hypervisor starts it again in new namespaces; any other exit powers the VM off.
package machine

import "syscall"

// PowerButton is the signal that asks a guest to shut down in good order, and then to exit.
const PowerButton = syscall.SIGTERM

// ExitReboot is the exit code with which a guest asks to be started again.
const ExitReboot = 75

// Machine is one VM as its guest sees it.
type Machine struct {
	// Name is the VM's name, for events and fault targets. A guest must not take its hostname from it.
	Name   string `json:"name"`
	UUID   string `json:"uuid"`
	Serial string `json:"serial"`
	Link   string `json:"link"`
	MAC    string `json:"mac"`
	// CPUs and MemoryBytes are the size that the VM was started with.
	CPUs        int    `json:"cpus"`
	MemoryBytes uint64 `json:"memoryBytes"`
	// CIData holds the files of the volume labelled cidata, by name. It is nil when there is none.
	CIData map[string]string `json:"ciData,omitempty"`
	// Disks are in boot order; the first is the system disk.
	Disks []Disk `json:"disks"`
	Image Image  `json:"image"`
	// GuestAgentFile is where the guest agent writes a JSON list of Interface, by rename.
	GuestAgentFile string `json:"guestAgentFile"`
	Lab            Lab    `json:"lab"`
}

// Disk is a block device. Its contents are a directory that lives as long as the disk's claim.
type Disk struct {
	Device    string `json:"device"` // such as "vda"
	Serial    string `json:"serial"`
	SizeBytes uint64 `json:"sizeBytes"`
	Dir       string `json:"dir"`
}

// Image is what the system disk was cloned from.
type Image struct {
	TalosVersion string   `json:"talosVersion"`
	Schematic    string   `json:"schematic"`
	Extensions   []string `json:"extensions"`
	// Platform is "metal" or "nocloud".
	Platform string `json:"platform"`
}

// Interface is one guest link as qemu-guest-agent lists it.
type Interface struct {
	Name      string   `json:"name"`
	MAC       string   `json:"mac"`
	Addresses []string `json:"addresses"` // without prefix lengths
}

// Lab is what a guest needs of the lab around it.
type Lab struct {
	// Dir is the lab's directory, for the events and faults packages.
	Dir string `json:"dir"`
	// Profile is "fast" or "realistic".
	Profile string `json:"profile"`
	// CAFile holds the root that signs the lab's chart and image hosts; it stands in for the public roots.
	CAFile string `json:"caFile"`
	// Programs maps a program's name (kubelet, containerd, runc, kube-apiserver, nft, ...) to its path.
	Programs map[string]string `json:"programs"`
	// CNIDir holds the ptp, host-local and loopback plugins.
	CNIDir string `json:"cniDir"`
}
