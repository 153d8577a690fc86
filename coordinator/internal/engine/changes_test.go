package engine_test

import (
	"strings"
	"testing"
	"time"

	"github.com/furrow-dev/furrow/coordinator/internal/diagnosis"
)

func (s *sim) movePool() {
	pool := &s.spec.Network.LoadBalancerPool
	pool.Start = pool.Start.Next()
}

// change removes a worker from a Ready cluster, then brings its name back and moves the pool.
func (s *sim) change() {
	s.t.Helper()
	s.propose(func() {
		s.spec.Cluster.Workers.Replicas--
		s.approved = []string{s.machine("demo-worker-1").uid}
	})
	s.expectReady()
	s.propose(func() {
		s.spec.Cluster.Workers.Replicas++
		s.movePool()
	})
	s.expectReady()
}

func (s *sim) awaitRefusal(key string) {
	s.t.Helper()
	s.await("the refusal of "+key, func() bool {
		state, _ := s.coordinatorState()
		return has(state, diagnosis.ChangeRefused) && strings.Contains(state.Snapshot.Local.RefusedChange, key)
	})
}

func TestAProposedSpecIsRefused(t *testing.T) {
	simulate(t, example(t, "ha"), plan{}, func(s *sim) {
		s.build()
		accepted := s.spec
		s.propose(func() { s.spec.Cluster.ControlPlane.DiskGB-- })
		s.awaitRefusal("diskGB")
		s.with(func() {
			if got := s.resource.record.Spec.Cluster.ControlPlane.DiskGB; got != accepted.Cluster.ControlPlane.DiskGB {
				s.t.Errorf("the record has disks of %d GiB", got)
			}
		})
		s.propose(func() { s.spec = accepted })
		s.await("the refusal to clear", func() bool {
			state, _ := s.coordinatorState()
			return !has(state, diagnosis.ChangeRefused)
		})
		s.expectReady()
	})
}

// What was proved of the old pool must not pass for proof of the new one.
func TestASpecProposedWhileTheStoreFailsIsCarriedOut(t *testing.T) {
	simulate(t, example(t, "ha"), plan{}, func(s *sim) {
		s.build()
		s.propose(s.movePool)
		s.expectReady()
		// The refusal is a finding to save, so the store fails before the next proposal comes.
		s.propose(func() {
			s.resource.fullUntil = time.Now().Add(4 * time.Second)
			s.spec.Cluster.ControlPlane.DiskGB--
		})
		s.awaitRefusal("diskGB")
		time.Sleep(time.Second)
		s.propose(func() {
			s.spec.Cluster.ControlPlane.DiskGB++
			s.movePool()
		})
		s.expectReady()
	})
}

func TestAWorkerThatTheSpecLacksStaysUntilItsRemovalIsApproved(t *testing.T) {
	simulate(t, example(t, "ha"), plan{}, func(s *sim) {
		s.build()
		s.propose(func() { s.spec.Cluster.Workers.Replicas-- })
		time.Sleep(time.Minute)
		s.propose(func() {
			if m := s.machine("demo-worker-1"); m == nil || m.drained {
				s.t.Fatalf("the worker is %+v, want it untouched", m)
			}
			s.approved = []string{s.machine("demo-worker-1").uid}
		})
		s.expectReady()
	})
}
