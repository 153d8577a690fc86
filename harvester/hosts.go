package harvester

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

const labelWitness = "node-role.harvesterhci.io/witness"

// podObject is the part of a pod that takes room on a host.
type podObject struct {
	Spec struct {
		NodeName       string              `json:"nodeName"`
		Containers     []containerObject   `json:"containers"`
		InitContainers []containerObject   `json:"initContainers"`
		Overhead       corev1.ResourceList `json:"overhead"`
	} `json:"spec"`
}

type containerObject struct {
	RestartPolicy corev1.ContainerRestartPolicy `json:"restartPolicy"`
	Resources     corev1.ResourceRequirements   `json:"resources"`
}

func loadOf(resources corev1.ResourceList) load {
	return load{resources.Cpu().MilliValue(), resources.Memory().Value()}
}

// requests counts as the scheduler does: sidecars add up, and other init containers run one at a time.
func (p *podObject) requests() load {
	var running, starting load
	for _, container := range p.Spec.InitContainers {
		now := running.plus(loadOf(container.Resources.Requests))
		if container.RestartPolicy == corev1.ContainerRestartPolicyAlways {
			running = now
		}
		starting = load{max(starting.cpu, now.cpu), max(starting.memory, now.memory)}
	}
	for _, container := range p.Spec.Containers {
		running = running.plus(loadOf(container.Resources.Requests))
	}
	return load{max(running.cpu, starting.cpu), max(running.memory, starting.memory)}.plus(loadOf(p.Spec.Overhead))
}

func takesVMs(host *corev1.Node, clusterNetwork string) bool {
	_, witness := host.Labels[labelWitness]
	ready := slices.ContainsFunc(host.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	})
	tainted := slices.ContainsFunc(host.Spec.Taints, func(t corev1.Taint) bool {
		return t.Effect != corev1.TaintEffectPreferNoSchedule
	})
	// Every host is on the management network.
	connected := clusterNetwork == "" || clusterNetwork == "mgmt" || host.Labels[networkPrefix+clusterNetwork] == "true"
	return ready && connected && !witness && !tainted && !host.Spec.Unschedulable
}

// freeRoom returns what is left on each host that can take the VMs.
func freeRoom(s *survey, clusterNetwork string) []load {
	used := map[string]load{}
	if s.leaving.Running {
		sizes, _ := readSizing(s.settings) // the caller has read them
		used[s.leaving.Host] = load{}.minus(sizes.requests(s.leaving.RunningSize.machine()))
	}
	for i := range s.pods.items {
		pod := &s.pods.items[i]
		used[pod.Spec.NodeName] = used[pod.Spec.NodeName].plus(pod.requests())
	}
	var free []load
	for i := range s.hosts.items {
		if host := &s.hosts.items[i]; takesVMs(host, clusterNetwork) {
			left := loadOf(host.Status.Allocatable).minus(used[host.Name])
			free = append(free, load{max(left.cpu, 0), max(left.memory, 0)})
		}
	}
	return free
}

func (p *Preflight) checkHosts(s *survey, machines []Machine) {
	sizes, err := readSizing(s.settings)
	if !p.optional("host CPU and memory", s.hosts.err, s.pods.err, err) {
		return
	}
	free := freeRoom(s, p.Network.ClusterNetwork)
	if len(free) == 0 {
		p.Shortfalls = append(p.Shortfalls, Shortfall{
			Resource: ResourceHosts, Needed: 1, Machines: machineNames(machines),
			Message: fmt.Sprintf("none of the %d hosts is Ready, schedulable and connected to the VM network", len(s.hosts.items)),
		})
		return
	}
	var needed, available load
	for _, m := range machines {
		needed = needed.plus(sizes.requests(m))
	}
	for _, room := range free {
		available = available.plus(room)
	}
	homeless := place(machines, sizes, free)
	for _, short := range []Shortfall{
		{Resource: ResourceMemory, Needed: needed.memory, Available: available.memory},
		{Resource: ResourceCPU, Needed: needed.cpu, Available: available.cpu},
	} {
		if short.Machines = homeless[short.Resource]; len(short.Machines) == 0 {
			continue
		}
		short.Message = fmt.Sprintf("the new VMs request %s, counting overcommit and overhead, and %d usable hosts have %s free",
			short.Resource.format(short.Needed), len(free), short.Resource.format(short.Available))
		if short.Needed <= short.Available {
			short.Message += ", but in pieces that are too small"
		}
		p.Shortfalls = append(p.Shortfalls, short)
	}
}

// place puts the largest machines first, each where it fits most tightly, using up free. It returns
// those that find no host, by what they lack.
func place(machines []Machine, sizes sizing, free []load) map[Resource][]string {
	homeless := map[Resource][]string{}
	largestFirst := func(a, b Machine) int { return cmp.Compare(b.MemoryMiB, a.MemoryMiB) }
	for _, m := range slices.SortedStableFunc(slices.Values(machines), largestFirst) {
		need := sizes.requests(m)
		slices.SortFunc(free, func(a, b load) int { return cmp.Compare(a.memory, b.memory) })
		i := slices.IndexFunc(free, func(room load) bool { return room.memory >= need.memory && room.cpu >= need.cpu })
		switch {
		case i >= 0:
			free[i] = free[i].minus(need)
		case free[len(free)-1].memory < need.memory:
			homeless[ResourceMemory] = append(homeless[ResourceMemory], m.Name)
		default:
			homeless[ResourceCPU] = append(homeless[ResourceCPU], m.Name)
		}
	}
	return homeless
}
