package spec

import (
	"fmt"
	"net/netip"
	"slices"
)

// Role is a node's part in the cluster.
type Role string

// The roles.
const (
	ControlPlane Role = "control-plane"
	Worker       Role = "worker"
)

// Node is one machine that the spec asks for.
type Node struct {
	Name     string
	Role     Role
	CPU      int
	MemoryMB int
	DiskGB   int
	Volumes  []Volume
	// Schedulable is true for workers, and for control planes when there are no workers.
	Schedulable bool
}

// Volume is a data disk, and where the node mounts it.
type Volume struct {
	Disk
	// Name is the Talos user volume's name.
	Name string
	// Serial is the disk's serial number, by which the node finds it.
	Serial string
}

// MountPath is where Talos mounts the volume.
func (v Volume) MountPath() string { return "/var/mnt/" + v.Name }

// Nodes lists the control planes, then the workers.
func (s Spec) Nodes() []Node {
	c := s.Cluster
	return slices.Concat(
		c.ControlPlane.nodes(c.Name+"-cp", ControlPlane, c.Workers.Replicas == 0),
		c.Workers.nodes(c.Name+"-worker", Worker, true),
	)
}

// StorageNodes lists the nodes that give Longhorn a disk: the schedulable ones with data disks, or,
// when none has any, all schedulable ones, with their system disks.
func (s Spec) StorageNodes() []Node {
	if s.Addons.Storage.Type == None {
		return nil
	}
	nodes := slices.DeleteFunc(s.Nodes(), func(n Node) bool { return !n.Schedulable })
	withDisks := slices.DeleteFunc(slices.Clone(nodes), func(n Node) bool { return len(n.Volumes) == 0 })
	if len(withDisks) > 0 {
		return withDisks
	}
	return nodes
}

func (p Pool) nodes(prefix string, role Role, schedulable bool) []Node {
	var volumes []Volume
	for i, disk := range p.ExtraDisks {
		name := "longhorn"
		if i > 0 {
			name = fmt.Sprintf("longhorn-%d", i)
		}
		volumes = append(volumes, Volume{Disk: disk, Name: name, Serial: fmt.Sprintf("data%d", i)})
	}
	nodes := make([]Node, p.Replicas)
	for i := range nodes {
		nodes[i] = Node{
			Name: fmt.Sprintf("%s-%d", prefix, i), Role: role, Schedulable: schedulable,
			CPU: p.CPU, MemoryMB: p.MemoryMB, DiskGB: p.DiskGB, Volumes: volumes,
		}
	}
	return nodes
}

// IsZero reports whether the range is empty.
func (r Range) IsZero() bool { return !r.Start.IsValid() }

// Contains reports whether the range holds the address.
func (r Range) Contains(address netip.Addr) bool {
	return !r.IsZero() && r.Start.Compare(address) <= 0 && address.Compare(r.End) <= 0
}

// First returns the range's first addresses, at most limit of them.
func (r Range) First(limit int) []netip.Addr {
	var addresses []netip.Addr
	for a := r.Start; r.Contains(a) && len(addresses) < limit; a = a.Next() {
		addresses = append(addresses, a)
	}
	return addresses
}

func (r Range) String() string { return r.Start.String() + "-" + r.End.String() }
