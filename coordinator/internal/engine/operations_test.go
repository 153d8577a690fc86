package engine_test

import (
	"slices"
	"testing"
	"time"

	"github.com/furrow-dev/furrow/coordinator/internal/diagnosis"
	"github.com/furrow-dev/furrow/coordinator/internal/finding"
	"github.com/furrow-dev/furrow/coordinator/internal/spec"
)

const (
	secondNode = "demo-cp-1"
	aWorker    = "demo-worker-0"
)

// small is three control planes and a worker.
func small(t *testing.T) spec.Spec {
	t.Helper()
	wanted := example(t, "ha")
	wanted.Cluster.Workers.Replicas, wanted.Addons.Storage.Type, wanted.Addons.LoadBalancer.Type = 1, spec.None, spec.None
	wanted.Network.LoadBalancerPool, wanted.Cluster.Workers.ExtraDisks = spec.Range{}, nil
	return wanted
}

// rollEverything asks for each kind of roll in one edit.
func (s *sim) rollEverything() {
	s.t.Helper()
	s.propose(func() {
		s.spec.Talos.Version, s.spec.Kubernetes.Version, s.spec.Network.Proxy.HTTP = "v1.12.6", "1.35.0", "http://192.0.2.1:3128"
		s.spec.Cluster.Workers.CPU++
	})
	s.expectReady()
}

func (s *sim) replaceNode(name string) {
	s.t.Helper()
	s.propose(func() { s.replaced = append(s.replaced, s.machine(name).uid) })
	s.await("a new "+name, func() bool { return s.machine(name) != nil && !slices.Contains(s.replaced, s.machine(name).uid) })
	s.expectReady()
}

// operate rolls everything, replaces the node that was bootstrapped, and goes down to one control plane.
func (s *sim) operate() {
	s.t.Helper()
	s.build()
	s.rollEverything()
	s.replaceNode(firstNode)
	s.propose(func() {
		s.spec.Cluster.ControlPlane.Replicas = 1
		s.approved = []string{s.machine("demo-cp-1").uid, s.machine("demo-cp-2").uid}
	})
	s.expectReady()
}

func (s *sim) awaitFinding(code finding.Code) {
	s.t.Helper()
	s.await(string(code), func() bool { state, _ := s.coordinatorState(); return has(state, code) })
}

func TestARollRestartsEachNodeOnceForEachChange(t *testing.T) {
	simulate(t, small(t), plan{}, func(s *sim) {
		s.build()
		s.rollEverything()
		s.with(func() {
			if first, worker := s.machine(firstNode).reboots, s.machine(aWorker).reboots; first != 2 || worker != 3 {
				s.t.Errorf("a control plane restarted %d times and the worker %d, want 2 and 3", first, worker)
			}
		})
	})
}

func TestARollStopsAtANodeThatFallsBack(t *testing.T) {
	simulate(t, small(t), plan{}, func(s *sim) {
		s.build()
		s.propose(func() { s.spec.Talos.Version, s.unbootable = "v1.12.5", "v1.12.5" })
		s.awaitFinding(diagnosis.RollStopped)
		time.Sleep(time.Minute)
		s.propose(func() {
			if s.tried("upgrade-talos/"+firstNode) != 2 || s.tried("upgrade-talos") != 2 {
				s.t.Errorf("%d upgrades were tried, want two, of the first node", s.tried("upgrade-talos"))
			}
			s.spec.Talos.Version = imageTalos
		})
		s.expectReady()
	})
}

func TestARollWaitsForANodeThatIsDown(t *testing.T) {
	simulate(t, small(t), plan{}, func(s *sim) {
		s.build()
		s.with(func() { s.machine(aWorker).off = true })
		time.Sleep(5 * time.Second)
		s.propose(func() { s.spec.Talos.Version = "v1.12.6" })
		time.Sleep(time.Minute)
		s.with(func() {
			if n := s.tried("evacuate"); n > 0 {
				s.t.Errorf("%d nodes were drained while one was down", n)
			}
			s.machine(aWorker).off = false
		})
		s.expectReady()
	})
}

func TestADeletedWorkerComesBackAndADeletedControlPlaneWaits(t *testing.T) {
	simulate(t, small(t), plan{}, func(s *sim) {
		s.build()
		s.with(func() {
			s.lost = []string{s.machine(aWorker).uid}
			s.deleteVM(s.machine(aWorker))
		})
		s.await("a new worker", func() bool { return s.machine(aWorker) != nil })
		s.expectReady()
		s.with(func() { s.deleteVM(s.machine(secondNode)) })
		time.Sleep(time.Minute)
		s.with(func() {
			if s.machine(secondNode) != nil || s.machine(aWorker).identity.Incarnation != 2 {
				s.t.Error("the control plane came back unasked, or the worker as its old self")
			}
		})
	})
}

func TestHealing(t *testing.T) {
	wanted := small(t)
	wanted.Healing = spec.Healing{ReplaceUnhealthy: true, After: spec.Duration(30 * time.Second)}
	for name, c := range map[string]struct {
		harm     func(*sim)
		replaced bool
	}{
		"a dead worker":        {func(s *sim) { s.machine(aWorker).off = true }, true},
		"a dead control plane": {func(s *sim) { s.machine(secondNode).off = true }, true},
		"a silent worker":      {func(s *sim) { s.machine(aWorker).upAt = time.Now().Add(time.Hour) }, false},
		"without Harvester":    {func(s *sim) { s.machine(aWorker).off, s.harvesterAway = true, true }, false},
		"two control planes":   {func(s *sim) { s.machine(secondNode).off, s.machine("demo-cp-2").off = true, true }, false},
		"not asked for":        {func(s *sim) { s.machine(aWorker).off, s.spec.Healing.ReplaceUnhealthy = true, false }, false},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, wanted, plan{}, func(s *sim) {
				s.build()
				s.propose(func() {
					if c.harm(s); c.replaced {
						s.lost = []string{s.first(func(m *machine) bool { return m.off }).uid}
					}
				})
				time.Sleep(25 * time.Second)
				s.with(func() {
					if s.tried("drain") > 0 {
						s.t.Error("it acted before healing.after had passed")
					}
				})
				// Without an entry in lost, the site fails the test at the first step towards a removal.
				if time.Sleep(time.Minute); c.replaced {
					s.await("the dead VM to go", func() bool { return s.first(func(m *machine) bool { return m.off }) == nil })
					s.expectReady()
				}
			})
		})
	}
}
