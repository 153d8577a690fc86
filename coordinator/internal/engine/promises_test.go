package engine_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/furrow-dev/furrow/coordinator/internal/diagnosis"
	"github.com/furrow-dev/furrow/coordinator/internal/engine"
	"github.com/furrow-dev/furrow/coordinator/internal/finding"
	"github.com/furrow-dev/furrow/coordinator/internal/record"
	"github.com/furrow-dev/furrow/coordinator/internal/status"
	"github.com/furrow-dev/furrow/coordinator/internal/steps"
	"github.com/furrow-dev/furrow/harvester"
)

const firstNode = "demo-cp-0"

func (s *sim) awaitStep(name string) {
	s.t.Helper()
	s.await("step "+name, func() bool { return s.workstation.record.Done(name) })
}

func TestAPermanentRefusalIsNotRetried(t *testing.T) {
	const write = "label-storage/demo-worker-1"
	simulate(t, example(t, "ha"), once(write, refused), func(s *sim) {
		s.upUntilDone(s.workstation)
		time.Sleep(2 * time.Minute)
		s.with(func() {
			if shown := s.findings[diagnosis.ActionRefused]; s.tried(write) != 1 || shown.Subject != write {
				s.t.Errorf("it was tried %d times, and the finding is %+v; want once, and named", s.tried(write), shown)
			}
			s.live[0].kill()
		})
		s.expectReady() // the next run does try again
	})
}

func TestAFailingWriteIsRetriedAtAPace(t *testing.T) {
	const write = "install/cilium: pending-install"
	var until time.Time
	failing := plan{fate: func(_ int, name string) fate {
		return map[bool]fate{true: fails}[name == write && time.Now().Before(until)]
	}}
	simulate(t, example(t, "single-node"), failing, func(s *sim) {
		until = time.Now().Add(time.Minute)
		s.build()
		s.with(func() {
			if n := s.tried(write); n < 10 || n > 30 {
				s.t.Errorf("it was tried %d times in a minute, want about one in three seconds", n)
			}
		})
	})
}

func TestALostReplyNeedsNoWord(t *testing.T) {
	// The VM appears before the retry, so no later success clears the failure.
	faults := once("create-vm/demo-single-cp-0", loseReply)
	first := faults.fate
	faults.fate = func(n int, write string) fate {
		if f := first(n, write); f != lands || !strings.HasPrefix(write, "create-vm") {
			return f
		}
		return fails
	}
	simulate(t, example(t, "single-node"), faults, func(s *sim) {
		s.build()
		s.with(func() {
			if shown, ok := s.findings[diagnosis.HarvesterUnreachable]; ok {
				s.t.Errorf("one lost reply gave the finding %q", shown.Summary)
			}
		})
	})
}

func TestNothingIsMadeUntilTheSecretsAreSaved(t *testing.T) {
	simulate(t, example(t, "ha"), plan{}, func(s *sim) {
		s.with(func() { s.workstation.fullUntil = time.Now().Add(time.Minute) })
		s.upUntilDone(s.workstation)
		time.Sleep(50 * time.Second)
		s.with(func() {
			if _, shown := s.findings[diagnosis.StateNotSaved]; !shown || s.lease.Exists || len(s.machines) > 0 {
				s.t.Errorf("StateNotSaved shown: %t; the Lease is %+v and there are %d VMs", shown, s.lease, len(s.machines))
			}
		})
		s.expectReady()
	})
}

func TestBootstrapIsNotResentToAWipedNode(t *testing.T) {
	// The API is seen late, so the latch alone stands between the wipe and a second bootstrap.
	slowAPI := plan{lags: func(source string) time.Duration { return map[string]time.Duration{"kubernetes": time.Hour}[source] }}
	simulate(t, example(t, "ha"), slowAPI, func(s *sim) {
		s.upUntilDone(s.workstation)
		s.await("etcd's first data", func() bool { return s.etcdClusters == 1 })
		time.Sleep(time.Second)
		s.with(s.machine(firstNode).wipe)
		time.Sleep(3 * time.Minute)
		s.with(func() { s.live[0].kill() })
		time.Sleep(time.Minute)
		s.with(func() {
			if s.tried("bootstrap") != 1 || s.etcdClusters != 1 {
				s.t.Errorf("%d bootstraps started %d clusters, want one", s.tried("bootstrap"), s.etcdClusters)
			}
		})
	})
}

func TestAnOldCopyDoesNotBootstrapAWipedNode(t *testing.T) {
	slowOthers := false
	faults := plan{lags: func(source string) time.Duration {
		return map[bool]time.Duration{true: 30 * time.Second}[slowOthers && source != "harvester" && !strings.HasSuffix(source, firstNode)]
	}}
	simulate(t, example(t, "ha"), faults, func(s *sim) {
		var old disk
		s.running.Go(func() { _, _ = s.up(s.workstation) })
		s.await("the configs", func() bool {
			old = *s.workstation
			return old.record.Done(steps.Config.Of(firstNode))
		})
		s.await("three members", func() bool { return s.machine("demo-cp-1").etcd+s.machine("demo-cp-2").etcd == 2 })
		s.with(func() {
			if old.record.Bootstrap.Latched {
				s.t.Error("the copy was taken too late")
			}
			s.live[0].kill()
			s.machine(firstNode).wipe()
			s.vipBlocked, slowOthers, *s.workstation = true, true, old
		})
		time.Sleep(restartTime)
		s.upUntilDone(s.workstation)
		time.Sleep(time.Minute)
		s.with(func() { s.vipBlocked, slowOthers = false, false })
		s.expectReady()
	})
}

func TestABootstrapThatARebootUndidIsSentAgain(t *testing.T) {
	simulate(t, example(t, "ha"), plan{}, func(s *sim) {
		s.upUntilDone(s.workstation)
		s.await("the bootstrap", func() bool { return s.tried("bootstrap") == 1 })
		s.with(s.machine(firstNode).reboot)
		s.expectReady()
		s.with(func() {
			if n := s.tried("bootstrap/" + firstNode); n != 2 {
				s.t.Errorf("the first node got %d bootstraps, want 2", n)
			}
		})
	})
}

func TestPassedGatesStayPassed(t *testing.T) {
	simulate(t, example(t, "ha"), plan{}, func(s *sim) {
		s.build()
		written := 0
		s.with(func() {
			written = len(s.writes)
			s.installed = map[string]installed{}
			for _, m := range s.machines[1:] {
				m.off = true
			}
		})
		time.Sleep(time.Minute)
		s.with(func() {
			state, _ := s.coordinatorState()
			made := slices.DeleteFunc(slices.Clone(s.writes[written:]), func(w attempt) bool { return strings.HasPrefix(w.Name, "save") })
			if state.Report.Phase != status.Ready || len(made) > 0 {
				s.t.Errorf("with VMs off and addons gone the phase is %s and it wrote %v, want Ready and nothing", state.Report.Phase, made)
			}
		})
	})
}

func TestAControlPlaneWhoseEtcdGaveUpIsRebootedOnce(t *testing.T) {
	// Long after each reboot, the engine still sees the failed service.
	late := plan{lags: func(source string) time.Duration {
		return map[bool]time.Duration{true: 20 * time.Second}[strings.HasPrefix(source, "talos/")]
	}}
	simulate(t, example(t, "ha"), late, func(s *sim) {
		s.with(func() { s.vipBlocked = true })
		s.upUntilDone(s.workstation)
		time.Sleep(etcdPatience + time.Minute)
		s.with(func() { s.vipBlocked = false })
		s.expectReady()
		s.with(func() {
			for name, want := range map[string]int{firstNode: 0, "demo-cp-1": 1, "demo-cp-2": 1, "demo-worker-0": 0} {
				if got := s.machine(name).reboots; got != want {
					s.t.Errorf("%s was rebooted %d times, want %d", name, got, want)
				}
			}
		})
	})
}

func TestACopyStandsBack(t *testing.T) {
	simulate(t, example(t, "ha"), plan{}, func(s *sim) {
		s.upUntilDone(s.workstation)
		s.awaitStep(steps.VM.Of(firstNode))
		var copied disk
		s.with(func() { copied = *s.workstation })
		copied.name = "a copy"
		state, err := s.up(&copied)
		names := func(f finding.Finding) bool { return strings.Contains(f.Summary, s.workstation.name) }
		if err != nil || !slices.ContainsFunc(state.Report.Findings, names) {
			s.t.Errorf("the copy ended with %v and %+v, want a finding that names who acts", err, state.Report.Findings)
		}
		s.expectReady()

		// Its record still calls the workstation the owner, and it hears from Harvester late.
		written := 0
		s.with(func() {
			written = len(s.writes)
			s.plan.lags = func(source string) time.Duration { return map[string]time.Duration{"harvester": time.Minute}[source] }
		})
		state, err = s.up(&copied)
		s.with(func() {
			made := slices.DeleteFunc(slices.Clone(s.writes[written:]), func(w attempt) bool { return w.Name == "save a copy" })
			if err != nil || state.Report.Owner != harvester.OwnerCluster || len(made) > 0 {
				s.t.Errorf("after the pivot the copy ended with %v and owner %s, and wrote %v", err, state.Report.Owner, made)
			}
		})
	})
}

func TestLookingWritesNothing(t *testing.T) {
	for mode, preflightPasses := range map[engine.Mode]bool{engine.Observe: false, engine.Rehearse: true} {
		writes := simulate(t, example(t, "ha"), plan{}, func(s *sim) {
			p := s.newProcess(harvester.OwnerWorkstation, "plan", s.workstation)
			defer p.exit()
			state, _ := p.run(mode, record.New(s.spec), func(status.State) bool { return time.Since(p.startedAt) > 10*time.Second })
			if passed := state.Record.Done(steps.Preflight.Name()); passed != preflightPasses {
				s.t.Errorf("mode %d: preflight passed: %t", mode, passed)
			}
		})
		if len(writes) > 0 {
			t.Errorf("mode %d wrote %v", mode, writes)
		}
	}
}
