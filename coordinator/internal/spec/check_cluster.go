package spec

import (
	"fmt"
	"reflect"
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
	if total := c.ControlPlane.Replicas + c.Workers.Replicas; total > maxNodes {
		r.fail(workersKey, "makes %d nodes, and the limit is %d; write %d or less", total, maxNodes, maxNodes-c.ControlPlane.Replicas)
	}
	longest := c.Name + "-cp-0"
	if c.Workers.Replicas > 0 {
		longest = fmt.Sprintf("%s-worker-%d", c.Name, c.Workers.Replicas-1)
	}
	if excess := len(longest) - maxNameLength; excess > 0 {
		r.fail("cluster.name", "too long: the VM name %s has %d characters, and %d is the most; shorten it to %d",
			longest, len(longest), maxNameLength, len(c.Name)-excess)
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
		r.note("cluster.workers", "has no effect: replicas is 0 or unset, so the control planes run the workloads; set replicas to get workers")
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
	hasWorkers := s.Cluster.Workers.Replicas > 0
	r.checkDisks("cluster.controlPlane.extraDisks", s.Cluster.ControlPlane, !hasWorkers, s.Addons.Storage)
	r.checkDisks("cluster.workers.extraDisks", s.Cluster.Workers, true, s.Addons.Storage)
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
