package spec

import (
	"fmt"
	"reflect"
	"slices"
)

const (
	controlPlanesKey = "cluster.controlPlane.replicas"
	workersKey       = "cluster.workers.replicas"
	maxNameLength    = 63 // of a VM, a node and a host
	maxExtraDisks    = 16
)

func (r *reader) resolveCluster(c *Cluster) {
	if !r.sound("cluster.topology") {
		c.Topology = ""
	}
	r.resolveControlPlanes(c)
	r.resolveWorkers(c)
	r.resolvePools(c)
	total, longest := 0, ""
	for _, p := range c.pools() {
		before := total
		if total += p.Replicas; total > maxNodes && before <= maxNodes {
			r.fail(p.path+".replicas", "makes %d nodes, and the limit is %d; write %d or less", total, maxNodes, maxNodes-before)
		}
		last := fmt.Sprintf("%s-%s-%d", c.Name, p.name, max(p.Replicas-1, 0))
		if len(last) > len(longest) && (p.Replicas > 0 || p.role == ControlPlane) {
			longest = last
		}
		r.checkTaints(p)
	}
	if excess := len(longest) - maxNameLength; excess > 0 {
		fix := fmt.Sprintf("shorten it to %d", len(c.Name)-excess)
		if excess >= len(c.Name) {
			fix = "shorten the pool's name"
		}
		r.fail("cluster.name", "too long: the VM name %s has %d characters, and %d is the most; %s", longest, len(longest), maxNameLength, fix)
	}
}

// size counts the cluster's machines.
func (c *Cluster) size() (nodes int) {
	for _, p := range c.pools() {
		nodes += p.Replicas
	}
	return nodes
}

func (r *reader) resolvePools(c *Cluster) {
	if c.Topology == SingleNode && len(c.WorkerPools) > 0 {
		r.note("cluster.workerPools", "has no effect: a single-node cluster has no workers; remove it, or set cluster.topology to ha")
		c.WorkerPools = nil
	}
	pools := c.pools()
	for i, p := range pools {
		if first := slices.IndexFunc(pools, func(o namedPool) bool { return o.name == p.name }); first < i && p.name != "" {
			r.fail(p.path+".name", "%s already names the machines of %s; choose another name", p.name, pools[first].path)
		}
	}
	if c.size() > c.ControlPlane.Replicas && c.schedulable(pools[0]) {
		r.note("cluster.controlPlane", "the control planes run the addons and other workloads, as every worker is tainted; add a worker with no taint to spare them")
	}
}

func (r *reader) checkTaints(p namedPool) {
	for i, t := range p.Taints {
		first := slices.IndexFunc(p.Taints, func(o Taint) bool { return o.Key == t.Key && o.Effect == t.Effect })
		if first < i && t.Key != "" && t.Effect != "" {
			r.fail(fmt.Sprintf("%s.taints[%d]", p.path, i), "has the key and effect of taints[%d], which Kubernetes refuses; keep one of the two", first)
		}
	}
}

func (r *reader) resolveControlPlanes(c *Cluster) {
	replicas := &c.ControlPlane.Replicas
	switch {
	case !r.sound(controlPlanesKey):
	case c.Topology == SingleNode:
		if *replicas > 1 {
			r.note(controlPlanesKey, "has no effect: a single-node cluster has 1 control plane; set cluster.topology to ha to get %d", *replicas)
		}
		*replicas = 1
	case *replicas == 0:
		*replicas = 3
	case *replicas%2 == 0:
		r.fail(controlPlanesKey, "%d is even: etcd needs a majority, so %[1]d control planes survive no more failures than %d; write %[2]d or %d",
			*replicas, *replicas-1, *replicas+1)
	case *replicas == 1:
		r.note(controlPlanesKey, "with 1 control plane the API stops when that machine does; write 3 for high availability")
	}
}

func (r *reader) resolveWorkers(c *Cluster) {
	w := c.Workers
	switch {
	case reflect.ValueOf(w).IsZero() || !r.sound(workersKey):
	case c.Topology == SingleNode:
		r.note("cluster.workers", "has no effect: a single-node cluster has no workers; remove it, or set cluster.topology to ha")
		c.Workers = Pool{}
	case w.Replicas == 0:
		so := ", so the control planes run the workloads"
		if len(c.WorkerPools) > 0 {
			so = ""
		}
		r.note("cluster.workers", "has no effect: replicas is 0 or unset%s; set replicas to get workers", so)
		c.Workers = Pool{}
	default:
		sizes := map[string]int{"cpu": w.CPU, "memoryMB": w.MemoryMB, "diskGB": w.DiskGB}
		for _, k := range sizeKeys() {
			if path := "cluster.workers." + k.name; sizes[k.name] == 0 && r.sound(path) {
				r.fail(path, "is missing or 0; write a number from %d to %d", *k.scalar.schema.Minimum, *k.scalar.schema.Maximum)
			}
		}
	}
}

func (r *reader) checkStorage(s Spec) {
	for _, p := range s.Cluster.pools() {
		r.checkDisks(p.path+".extraDisks", *p.Pool, p.role == Worker || s.Cluster.schedulable(p), s.Addons.Storage)
		if p.StorageClass != "" && len(p.ExtraDisks) == 0 {
			r.note(p.path+".storageClass", "has no effect: it is for data disks, as a system disk has its image's class; add extraDisks, or remove it")
		}
	}
}

func (r *reader) checkDisks(path string, pool Pool, schedulable bool, storage Choice) {
	switch disks := len(pool.ExtraDisks); {
	case disks == 0:
	case disks > maxExtraDisks:
		r.fail(path, "lists %d disks, and the limit is %d; use fewer, larger ones", disks, maxExtraDisks)
	case storage.Type == None:
		r.note(path, "the disks are made and mounted, but nothing uses them, as addons.storage.type is none; remove them unless you bring your own storage")
	case !schedulable:
		r.note(path, "the disks are made and mounted, but Longhorn does not use them, as control planes run no workloads "+
			"when there are workers; move them to cluster.workers")
	}
}
