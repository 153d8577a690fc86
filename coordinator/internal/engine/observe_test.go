package engine_test

import (
	"fmt"
	"net/netip"
	"reflect"
	"slices"
	"time"

	"github.com/furrow-dev/furrow/coordinator/internal/addons"
	"github.com/furrow-dev/furrow/coordinator/internal/situation"
	"github.com/furrow-dev/furrow/coordinator/internal/snapshot"
	"github.com/furrow-dev/furrow/coordinator/internal/spec"
	"github.com/furrow-dev/furrow/coordinator/internal/steps"
	"github.com/furrow-dev/furrow/harvester"
)

// sight is what perfect observers would show of the site, from a moment on.
type sight struct {
	at time.Time
	snapshot.Snapshot
}

// look adds to the history of sights, if anything has changed.
func (s *sim) look() {
	now := snapshot.Snapshot{Harvester: s.seeHarvester(), Kubernetes: s.seeKubernetes(), Nodes: map[string]snapshot.Node{}}
	for _, m := range s.machines {
		now.Nodes[m.Name] = snapshot.Node{Talos: s.seeTalos(m), Agent: s.seeAgent(m)}
	}
	if state, ok := s.coordinatorState(); ok && s.lease.Owner == harvester.OwnerWorkstation {
		now.Standby = snapshot.Standby{Answering: true, DeployedAt: s.deployedAt, Unreached: state.Situation().Unreached()}
	}
	if len(s.sights) == 0 || !reflect.DeepEqual(now, s.sights[len(s.sights)-1].Snapshot) {
		s.sights = append(s.sights, sight{time.Now(), now})
	}
}

// observe brings the process's board up to date, each source as late as the plan has it.
func (p *process) observe() {
	var changes []func(*snapshot.Snapshot)
	source := func(name string, since time.Time, show func(board *snapshot.Snapshot, seen snapshot.Snapshot)) {
		at := time.Now().Add(-p.plan.lag(name))
		if since.IsZero() || at.Before(since) {
			return
		}
		i := len(p.sights) - 1
		for i > 0 && p.sights[i].at.After(at) {
			i--
		}
		if shown, ok := p.shown[name]; !ok || shown != i {
			p.shown[name] = i
			changes = append(changes, func(board *snapshot.Snapshot) { show(board, p.sights[i].Snapshot) })
		}
	}
	source("harvester", p.startedAt, func(b *snapshot.Snapshot, seen snapshot.Snapshot) { b.Harvester = seen.Harvester })
	source("standby", p.startedAt, func(b *snapshot.Snapshot, seen snapshot.Snapshot) { b.Standby = seen.Standby })
	source("kubernetes", p.followed["kubernetes"], func(b *snapshot.Snapshot, seen snapshot.Snapshot) { b.Kubernetes = seen.Kubernetes })
	for name, since := range p.followed {
		if name == "kubernetes" {
			continue
		}
		source("talos/"+name, since, func(b *snapshot.Snapshot, seen snapshot.Snapshot) {
			b.Nodes[name] = snapshot.Node{Incarnation: p.incarnations[name], Talos: seen.Nodes[name].Talos, Agent: b.Nodes[name].Agent}
		})
		source("agent/"+name, since, func(b *snapshot.Snapshot, seen snapshot.Snapshot) {
			b.Nodes[name] = snapshot.Node{Incarnation: p.incarnations[name], Talos: b.Nodes[name].Talos, Agent: seen.Nodes[name].Agent}
		})
	}
	if len(changes) > 0 {
		p.board.Update(func(board *snapshot.Snapshot) {
			for _, change := range changes {
				change(board)
			}
		})
	}
}

func (s *sim) seeHarvester() harvester.State {
	state := harvester.State{Synced: !s.harvesterAway, Lease: s.lease, VMs: map[string]harvester.VM{}}
	for _, m := range s.machines {
		vm := harvester.VM{UID: m.uid, Incarnation: m.identity.Incarnation, Ours: true, OwnerUID: m.owner, Status: "Starting"}
		defined, running := situation.Node{Node: m.Node}.Machine(), situation.Node{Node: m.Node}.Machine()
		defined.CPU = m.defined
		vm.Size, vm.RunningSize, vm.Disks = sizeOf(defined), sizeOf(running), disksOf(running)
		if !m.off && (m.up() || m.secrets != "") {
			vm.Status, vm.Running, vm.GuestAgent, vm.Addresses = "Running", true, true, []netip.Addr{m.address}
		}
		state.VMs[m.Name] = vm
	}
	return state
}

func sizeOf(m harvester.Machine) harvester.Size {
	return harvester.Size{CPU: m.CPU, MemoryMiB: m.MemoryMiB}
}

func disksOf(m harvester.Machine) (disks []harvester.DiskSize) {
	for _, disk := range append(m.Disks, harvester.Disk{Serial: "root", SizeGiB: m.RootGiB}) {
		bytes := int64(disk.SizeGiB) << 30
		disks = append(disks, harvester.DiskSize{Serial: disk.Serial, DefinedBytes: bytes, RequestedBytes: bytes, ActualBytes: bytes})
	}
	return disks
}

func (s *sim) seeTalos(m *machine) snapshot.Talos {
	if !m.up() {
		return snapshot.Talos{Address: m.address, Access: snapshot.TalosSilent}
	}
	talos := snapshot.Talos{
		Address: m.address, Access: snapshot.TalosMaintenance, Identity: snapshot.IdentityMatches,
		System: s.seeSystem(m), SystemDisk: "/dev/vda", Version: m.talos,
	}
	if m.running() {
		talos.Access, talos.Mirrors, talos.PodImages = snapshot.TalosOurs, m.mirrors, m.podImages
		talos.Etcd = snapshot.Etcd{HasData: m.etcd > 0, DataKnown: true}
	}
	for _, other := range s.machines {
		if m.etcd > 0 && !m.learner && other.etcd == m.etcd {
			talos.Etcd.Members = append(talos.Etcd.Members, snapshot.EtcdMember{ID: uint64(other.address.As4()[3]), Hostname: other.Name, Learner: other.learner})
		}
	}
	return talos
}

func (s *sim) seeSystem(m *machine) snapshot.System {
	link := snapshot.Link{Name: "enp1s0", MAC: m.identity.MAC, Up: true, Addresses: []netip.Prefix{netip.PrefixFrom(m.address, 24)}}
	if s.vipHolder() == m {
		link.Addresses = append(link.Addresses, netip.PrefixFrom(s.spec.Network.VIP, 32))
	}
	system := snapshot.System{Links: []snapshot.Link{link}}
	if !m.running() {
		return system
	}
	system.TimeSynced, system.Stage = true, "running"
	system.Services = map[string]snapshot.Service{"kubelet": {State: "Running"}, "ext-iscsid": {State: "Running"}}
	switch {
	case m.etcd > 0:
		system.Services["etcd"] = snapshot.Service{State: "Running", Healthy: !m.learner}
	case m.gaveUp:
		system.Services["etcd"] = snapshot.Service{State: "Failed"}
	case m.Role == spec.ControlPlane:
		system.Services["etcd"] = snapshot.Service{State: "Preparing"}
	}
	system.Volumes = []snapshot.Volume{{ID: "EPHEMERAL", Phase: "ready", MountPath: "/var"}}
	for _, v := range m.Volumes {
		system.Volumes = append(system.Volumes, snapshot.Volume{ID: "u-" + v.Name, Phase: "ready", Device: "/dev/vdb", DiskSerial: v.Serial, MountPath: v.MountPath()})
	}
	return system
}

func (s *sim) seeAgent(m *machine) snapshot.Agent {
	if !m.running() || !m.pulled {
		return snapshot.Agent{}
	}
	report := snapshot.Report{System: s.seeSystem(m), ARP: []snapshot.ARPProbe{{Address: s.spec.Network.VIP}}}
	for _, address := range s.spec.Network.LoadBalancerPool.First(16) {
		probe := snapshot.ARPProbe{Address: address}
		if address == s.ingress() && m != s.machines[0] {
			probe.MACs = []string{s.machines[0].identity.MAC}
		}
		report.ARP = append(report.ARP, probe)
	}
	return snapshot.Agent{Connected: true, Report: report}
}

// ingress is Traefik's address, once it has one.
func (s *site) ingress() netip.Addr {
	if s.installed[addons.Traefik].status != "deployed" || s.pool.IsZero() {
		return netip.Addr{}
	}
	return s.pool.First(1)[0]
}

func (s *sim) seeKubernetes() snapshot.Kubernetes {
	if s.apiServer() == nil {
		return snapshot.Kubernetes{}
	}
	k := snapshot.Kubernetes{
		Answering: true, Nodes: map[string]snapshot.KubeNode{}, Workloads: map[string]snapshot.Workload{}, Releases: map[string]snapshot.Release{},
		LoadBalancers: map[string]snapshot.LoadBalancer{steps.IngressService: {Address: s.ingress()}},
	}
	for name, i := range s.installed {
		k.Releases[i.addon.Key()] = snapshot.Release{Status: i.status, Digest: i.addon.Digest()}
		k.Workloads[i.addon.Key()] = snapshot.Workload{Kind: "Deployment", Release: name, Desired: 1, Ready: 1, Current: true}
	}
	if s.standbyDeployed {
		pods := s.spec.Cluster.ControlPlane.Replicas
		k.Workloads[steps.CoordinatorWorkload] = snapshot.Workload{Kind: "DaemonSet", Desired: pods, Ready: pods, Current: true}
	}
	for _, name := range s.orphans {
		k.Nodes[name] = snapshot.KubeNode{}
	}
	_, hasCNI := s.installed[addons.Cilium]
	for _, m := range slices.DeleteFunc(slices.Clone(s.machines), func(m *machine) bool { return !m.registered }) {
		node := snapshot.KubeNode{Ready: hasCNI && m.up(), Schedulable: m.Schedulable, Cordoned: m.cordoned, Held: m.held}
		node.BootID, node.KubeletVersion = fmt.Sprint(m.uid, "/", m.reported), "v"+m.kubelet
		k.Pods = append(k.Pods, m.staticPods(m.up())...)
		if m.labelled {
			node.Labels = map[string]string{"node.longhorn.io/create-default-disk": "config"}
		}
		k.Nodes[m.Name] = node
	}
	return k
}
