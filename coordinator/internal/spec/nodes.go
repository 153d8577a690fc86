package spec

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"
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
	// Schedulable is true where pods that tolerate nothing run: on workers with no NoSchedule or NoExecute taint, and
	// on control planes when there are no such workers.
	Schedulable bool
	// Pool is ControlPlanePool, DefaultPool or a named pool's name.
	Pool   string
	Labels map[string]string
	Taints []Taint
	// Address is set only with Static addressing.
	Address netip.Prefix
	// MAC is in lower case with colons, or empty when the file leaves it to Furrow.
	MAC string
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

// The names of the two pools that every cluster file may have.
const (
	ControlPlanePool = "cp"
	DefaultPool      = "worker"
)

// namedPool is a pool with its place in the file.
type namedPool struct {
	*Pool
	name, path string
	role       Role
}

func (c *Cluster) pools() []namedPool {
	pools := []namedPool{
		{&c.ControlPlane, ControlPlanePool, "cluster.controlPlane", ControlPlane},
		{&c.Workers, DefaultPool, "cluster.workers", Worker},
	}
	for i := range c.WorkerPools {
		p := &c.WorkerPools[i]
		pools = append(pools, namedPool{&p.Pool, p.Name, fmt.Sprintf("cluster.workerPools[%d]", i), Worker})
	}
	return pools
}

// schedulable reports whether pods that tolerate nothing run on the pool.
func (c *Cluster) schedulable(p namedPool) bool {
	if p.role == Worker {
		return !slices.ContainsFunc(p.Taints, Taint.repels)
	}
	return !slices.ContainsFunc(c.pools(), func(p namedPool) bool { return p.role == Worker && p.Replicas > 0 && c.schedulable(p) })
}

// Nodes lists the control planes, then the workers, then those of each named pool.
func (s Spec) Nodes() []Node {
	var nodes []Node
	for _, p := range s.Cluster.pools() {
		nodes = p.appendNodes(nodes, s.Cluster.Name, s.Cluster.schedulable(p))
	}
	return nodes
}

// HasNode returns a test for the names of Nodes, at a cost that does not grow with them.
func (s Spec) HasNode() func(name string) bool {
	replicas := map[string]int{}
	for _, p := range s.Cluster.pools() {
		replicas[p.namePrefix(s.Cluster.Name)] = p.Replicas
	}
	return func(name string) bool {
		cut := strings.LastIndexByte(name, '-') + 1
		index, err := strconv.Atoi(name[cut:])
		return err == nil && index < replicas[name[:cut]]
	}
}

// ControlPlanes is the start of Nodes, at a cost that does not grow with the workers.
func (s Spec) ControlPlanes() []Node {
	pool := s.Cluster.pools()[0]
	return pool.appendNodes(nil, s.Cluster.Name, s.Cluster.schedulable(pool))
}

// StorageNodes lists the nodes that give Longhorn a disk: the workers, tainted or not, and schedulable control planes
// with data disks, or, when none has any, all schedulable nodes, with their system disks.
func (s Spec) StorageNodes() []Node {
	if s.Addons.Storage.Type == None {
		return nil
	}
	withDisks := slices.DeleteFunc(s.Nodes(), func(n Node) bool { return len(n.Volumes) == 0 || n.Role == ControlPlane && !n.Schedulable })
	if len(withDisks) > 0 {
		return withDisks
	}
	return slices.DeleteFunc(s.Nodes(), func(n Node) bool { return !n.Schedulable })
}

func (p namedPool) namePrefix(cluster string) string { return cluster + "-" + p.name + "-" }

func (p namedPool) appendNodes(nodes []Node, cluster string, schedulable bool) []Node {
	var volumes []Volume
	for i, disk := range p.ExtraDisks {
		name := "longhorn"
		if i > 0 {
			name = fmt.Sprintf("longhorn-%d", i)
		}
		disk.StorageClass = cmp.Or(disk.StorageClass, p.StorageClass)
		volumes = append(volumes, Volume{Disk: disk, Name: name, Serial: fmt.Sprintf("data%d", i)})
	}
	nodes, prefix := slices.Grow(nodes, p.Replicas), p.namePrefix(cluster)
	for i := range p.Replicas {
		node := Node{
			Name: prefix + strconv.Itoa(i), Role: p.role, Pool: p.name, Schedulable: schedulable,
			CPU: p.CPU, MemoryMB: p.MemoryMB, DiskGB: p.DiskGB, Volumes: volumes, Labels: p.Labels, Taints: p.Taints,
		}
		if i < len(p.Addresses) {
			node.Address = p.Addresses[i]
		}
		if i < len(p.MACs) {
			node.MAC = p.MACs[i]
		}
		nodes = append(nodes, node)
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
