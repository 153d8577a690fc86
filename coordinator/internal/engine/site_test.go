package engine_test

import (
	"fmt"
	"net/netip"
	"slices"
	"time"

	"github.com/furrow-dev/furrow/coordinator/internal/addons"
	"github.com/furrow-dev/furrow/coordinator/internal/record"
	"github.com/furrow-dev/furrow/coordinator/internal/spec"
	"github.com/furrow-dev/furrow/harvester"
)

const (
	bootTime = time.Second
	// etcdStart is the time from a bootstrap to etcd's first data.
	etcdStart = time.Second
	// etcdPatience is how long Talos tries to join etcd after each boot.
	etcdPatience = 30 * time.Minute
)

// site is what is really there: Harvester, the machines and the new cluster.
type site struct {
	lease    harvester.Lease
	machines []*machine
	// etcdClusters counts those that were ever started.
	etcdClusters int
	// installed is keyed by name. A release's status is Helm's.
	installed map[string]installed
	pool      spec.Range
	// vipBlocked keeps kube-vip from claiming the VIP.
	vipBlocked      bool
	agentsDeployed  bool
	standbyDeployed bool
	deployedAt      int64
	// made and removed count VMs, and orphans are the Nodes of removed ones.
	made, removed int
	orphans       []string
	// unbootable is a Talos version from which a machine falls back.
	unbootable    string
	harvesterAway bool
}

type installed struct {
	addon  addons.Addon
	status string
}

type machine struct {
	spec.Node
	identity record.Node
	uid      string
	owner    string
	address  netip.Addr
	upAt     time.Time
	reboots  int

	// secrets is empty while the machine is in maintenance.
	secrets   string
	mirrors   []string
	podImages []string
	pulled    bool

	// bootstrapAt is in memory only, as in Talos.
	bootstrapAt time.Time
	// etcd numbers the cluster whose data the machine has, from 1.
	etcd            int
	learner, gaveUp bool

	// expelled is a member that was removed, whose data keeps it from joining again.
	expelled bool

	registered, labelled, drained bool

	software
	// defined is the CPUs that the VM gets at its next start.
	defined int
	// boots counts reboots of every cause, and reported is the count that its kubelet last told.
	boots, reported     int
	off, cordoned, held bool
}

func (m *machine) up() bool { return !m.off && !time.Now().Before(m.upAt) }

func (m *machine) running() bool { return m.up() && m.secrets != "" }

func (m *machine) reboot() {
	m.boots++
	m.upAt, m.bootstrapAt, m.gaveUp = time.Now().Add(bootTime), time.Time{}, false
}

// wipe empties the EPHEMERAL volume, and leaves the config.
func (m *machine) wipe() {
	m.etcd, m.learner = 0, false
	m.reboot()
}

// bootstrap looks at no other machine, so on one without data it starts a cluster, whatever others exist.
func (m *machine) bootstrap() {
	if m.etcd == 0 {
		m.bootstrapAt = time.Now()
	}
}

func (s *site) machine(name string) *machine {
	return s.first(func(m *machine) bool { return m.Name == name })
}

func (s *site) first(match func(*machine) bool) *machine {
	if i := slices.IndexFunc(s.machines, match); i >= 0 {
		return s.machines[i]
	}
	return nil
}

func (s *site) createVM(node spec.Node, r record.Record) {
	s.made++
	s.machines = append(s.machines, &machine{
		Node: node, uid: fmt.Sprint("vm-", s.made), identity: r.Nodes[node.Name], owner: r.UID, upAt: time.Now().Add(bootTime),
		software: software{talos: imageTalos}, defined: node.CPU,
		address: netip.AddrFrom4([4]byte{10, 40, 0, byte(100 + s.made)}),
	})
}

// apiServer is a machine that serves the Kubernetes API, or nil.
func (s *site) apiServer() *machine {
	return s.first(func(m *machine) bool { return m.running() && m.etcd > 0 && !m.learner })
}

func (s *site) vipHolder() *machine {
	if _, ok := s.installed[addons.KubeVIP]; !ok || s.vipBlocked {
		return nil
	}
	return s.apiServer()
}

// advance lets each machine do what it does unasked. Images can be pulled only while somebody serves them.
func (s *site) advance(imagesServed bool) {
	for _, m := range s.machines {
		if !m.running() {
			continue
		}
		m.pulled = m.pulled || imagesServed && (len(m.podImages) > 0 || s.agentsDeployed && m.registered)
		m.registered = m.registered || m.etcd > 0 || s.vipHolder() != nil
		m.reported = m.boots
		if m.Role == spec.ControlPlane && !m.expelled {
			s.advanceEtcd(m)
		}
	}
}

func (s *site) advanceEtcd(m *machine) {
	switch leader := s.vipHolder(); {
	case m.etcd > 0:
		m.learner = false
	case !m.bootstrapAt.IsZero():
		if time.Since(m.bootstrapAt) >= etcdStart {
			s.etcdClusters++
			m.etcd = s.etcdClusters
		}
	case m.gaveUp || time.Since(m.upAt) > etcdPatience:
		m.gaveUp = true
	case leader != nil && s.first(func(o *machine) bool { return o.learner }) == nil:
		m.etcd, m.learner = leader.etcd, true
	}
}
