package engine_test

import (
	"context"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/furrow-dev/furrow/coordinator/internal/diagnosis"
	"github.com/furrow-dev/furrow/coordinator/internal/finding"
	"github.com/furrow-dev/furrow/coordinator/internal/spec"
	"github.com/furrow-dev/furrow/coordinator/internal/status"
	"github.com/furrow-dev/furrow/harvester"
)

const (
	simTick = 500 * time.Millisecond
	// simPatience bounds each wait, on the simulation's clock.
	simPatience = 10 * time.Minute
)

// sim runs the real engine, steps and diagnosis against a site in memory, on a virtual clock.
type sim struct {
	t       *testing.T
	spec    spec.Spec
	plan    plan
	ctx     context.Context
	running sync.WaitGroup

	mu sync.Mutex
	site
	workstation, resource *disk
	// approved lists the VMs whose removal the resource approves, replaced those whose replacement it asks for, and
	// lost those that may go unasked.
	approved, replaced, lost []string
	sights                   []sight
	live                     []*process
	lives                    int
	writes                   []attempt
	// findings holds each kind that any process has shown.
	findings map[finding.Code]finding.Finding
}

// attempt is a write that was tried.
type attempt struct {
	Name string
	Fate fate
}

func example(t *testing.T, name string) spec.Spec {
	t.Helper()
	file, err := spec.Load("../../../manifests/examples/" + name + ".yaml")
	if err != nil {
		t.Fatal(err)
	}
	file.Spec.Addons.Platform.Type = spec.None
	return file.Spec
}

// simulate calls script with a site on which nothing runs yet, and returns the writes that were tried.
func simulate(t *testing.T, wanted spec.Spec, faults plan, script func(*sim)) (writes []attempt) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		ctx, stop := context.WithCancel(t.Context())
		s := &sim{
			t: t, spec: wanted, plan: faults, ctx: ctx, site: site{installed: map[string]installed{}},
			workstation: &disk{name: "the state directory"}, resource: &disk{name: "the resource"},
			findings: map[finding.Code]finding.Finding{},
		}
		defer func() {
			stop()
			s.running.Wait()
			writes = s.writes
		}()
		s.running.Go(s.tick)
		script(s)
	})
	return writes
}

func (s *sim) tick() {
	for started := false; sleep(s.ctx, simTick); {
		synctest.Wait()
		s.mu.Lock()
		s.advance(len(s.live) > 0)
		s.look()
		for _, p := range s.live {
			p.observe()
		}
		if s.standbyDeployed && !started {
			started = true
			s.running.Go(s.keepCoordinator)
		}
		s.mu.Unlock()
	}
}

// with runs f while nothing else touches the site.
func (s *sim) with(f func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	f()
}

// await returns once the condition, which may read the site, is true.
func (s *sim) await(what string, condition func() bool) {
	s.t.Helper()
	for deadline := time.Now().Add(simPatience); ; time.Sleep(simTick + time.Nanosecond) {
		met := false
		s.with(func() { met = condition() })
		if met {
			return
		}
		if time.Now().After(deadline) || s.t.Failed() {
			s.with(s.describe)
			s.t.Fatalf("gave up waiting for %s", what)
		}
	}
}

func (s *sim) describe() {
	s.t.Logf("the last writes: %v", s.writes[max(0, len(s.writes)-15):])
	for _, p := range s.live {
		state, _ := p.feed.Latest()
		for _, step := range state.Report.Steps {
			if step.Active() {
				s.t.Logf("%s: %s waits for %s", p.identity, step.Name, step.WaitingFor)
			}
		}
	}
}

func (s *sim) on(side harvester.Owner) *process {
	if i := slices.IndexFunc(s.live, func(p *process) bool { return p.side == side }); i >= 0 {
		return s.live[i]
	}
	return nil
}

func (s *sim) coordinatorState() (status.State, bool) {
	if p := s.on(harvester.OwnerCluster); p != nil {
		return p.feed.Latest()
	}
	return status.State{}, false
}

func (s *sim) tried(write string) (n int) {
	for _, w := range s.writes {
		if strings.HasPrefix(w.Name, write) {
			n++
		}
	}
	return n
}

func has(state status.State, code finding.Code) bool {
	return slices.ContainsFunc(state.Report.Findings, func(f finding.Finding) bool { return f.Code == code })
}

// build runs up until the cluster is Ready.
func (s *sim) build() {
	s.t.Helper()
	s.upUntilDone(s.workstation)
	s.expectReady()
}

// propose edits the cluster's resource to ask for the simulation's spec, once change has changed it.
func (s *sim) propose(change func()) {
	s.with(func() {
		change()
		if p := s.on(harvester.OwnerCluster); p != nil {
			p.readResource()
		}
	})
}

// expectReady waits for a Ready cluster that has stopped writing, and checks that it is whole.
func (s *sim) expectReady() {
	s.t.Helper()
	const quiet = 6 * time.Second
	written, since := -1, time.Now()
	s.await("a Ready cluster at rest", func() bool {
		state, _ := s.coordinatorState()
		if state.Report.Phase != status.Ready || len(s.writes) != written || s.on(harvester.OwnerWorkstation) != nil {
			written, since = len(s.writes), time.Now()
		}
		return time.Since(since) > quiet && len(spec.Changes(state.Record.Spec, s.spec)) == 0
	})
	s.with(func() {
		s.checkMachines()
		s.checkSoftware()
		s.checkCluster()
	})
}

func (s *sim) checkMachines() {
	gone := len(s.approved) + len(s.replaced) + len(s.lost)
	if want := len(s.spec.Nodes()) + gone; s.made != want || s.removed != gone || len(s.orphans) > 0 {
		s.t.Errorf("%d VMs were made and %d removed, leaving the Nodes %v; want %d and %d", s.made, s.removed, s.orphans, want, gone)
	}
	if s.etcdClusters != 1 {
		s.t.Errorf("%d etcd clusters were started", s.etcdClusters)
	}
	for _, m := range s.machines {
		if m.secrets != string(s.workstation.secrets.Talos) || m.secrets != string(s.resource.secrets.Talos) {
			s.t.Errorf("%s has %q, the workstation %q and the cluster %q", m.Name, m.secrets, s.workstation.secrets.Talos, s.resource.secrets.Talos)
		}
		if !m.registered || m.Role == spec.ControlPlane && m.etcd != 1 || len(m.Volumes) > 0 && !m.labelled {
			s.t.Errorf("%s has not joined in full: registered %t, in etcd %d, labelled %t", m.Name, m.registered, m.etcd, m.labelled)
		}
		if slices.Contains(m.mirrors, "https://"+workstationRegistry) {
			s.t.Errorf("%s still pulls from the workstation", m.Name)
		}
	}
}

func (s *sim) checkCluster() {
	for name, i := range s.installed {
		if strings.HasPrefix(i.status, "pending") {
			s.t.Errorf("release %s is left %s", name, i.status)
		}
	}
	if s.pool != s.spec.Network.LoadBalancerPool {
		s.t.Errorf("MetalLB has the pool %v, want %v", s.pool, s.spec.Network.LoadBalancerPool)
	}
	state, _ := s.coordinatorState()
	if s.lease.Owner != harvester.OwnerCluster || s.lease.Epoch != 2 || !s.resource.holds(state.Record) {
		s.t.Errorf("the Lease is %+v, want one hand-over and the new owner's record saved", s.lease)
	}
	for _, code := range []finding.Code{diagnosis.AnotherWriter, diagnosis.HarvesterUnreachable, diagnosis.StateNotSaved} {
		if has(state, code) {
			s.t.Errorf("%s has outlasted its cause", code)
		}
	}
}
