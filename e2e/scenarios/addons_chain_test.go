//go:build e2e

package scenarios

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/furrow-dev/furrow/e2e/internal/labtest"
	"github.com/furrow-dev/furrow/e2e/internal/operator"
)

// addonHoldOff stands in for the hold-offs that real hardware needs minutes for.
const addonHoldOff = 10 * time.Second

func addonHoldOffs(codes ...string) (settings []string) {
	for _, code := range codes {
		settings = append(settings, "diagnosis.holdOffs."+code+": "+addonHoldOff.String())
	}
	return settings
}

// With addonBrakeFault and addonBrakeSetting a run stops short of the pivot, and shows no blocker.
const (
	addonBrakeFault   = "webhook-refuses=cert-manager"
	addonBrakeSetting = "diagnosis.holdOffs.WebhookNotReady: 1h"
)

// addonChain takes one run through fault after fault.
type addonChain struct {
	t       *testing.T
	cluster *operator.Cluster
	run     *operator.Run
	// last is the code of the fault before, which may take a moment to clear.
	last     string
	expected []string
}

func startAddonChain(t *testing.T, example string, faults []string, settings ...string) *addonChain {
	cluster := operator.New(t, labtest.Start(t, labtest.Options{Faults: faults}), operator.Example(t, example), settings...)
	return &addonChain{t: t, cluster: cluster, run: cluster.Up()}
}

// addonFault is one link of a chain.
type addonFault struct {
	name, code string
	// cause brings the condition about, and returns once it is there to be observed.
	cause   func(*operator.Cluster)
	holdOff time.Duration
	// says tells this variant from others, and is timed. What mentions lists may come later, as logs do.
	says     string
	mentions []string
	warning  bool
}

// expect checks that the fault is named in time, and alone.
func (c *addonChain) expect(fault addonFault) {
	c.stage(fault.name, func(t *testing.T, cluster *operator.Cluster) {
		fault.cause(cluster)
		began, limit := time.Now(), fault.holdOff+namedWithin
		var took time.Duration
		report := cluster.Await(fault.code, func(r operator.Report) bool {
			found, ok := r.Finding(fault.code)
			if took == 0 && ok && strings.Contains(found.Text(), fault.says) {
				took = time.Since(began)
			}
			others := slices.DeleteFunc(r.Blockers(), func(f operator.Finding) bool { return f.Code == fault.code })
			if slices.ContainsFunc(others, func(f operator.Finding) bool { return f.Code != c.last }) || time.Since(began) > limit+30*time.Second {
				t.Fatalf("after %s, want %s that says %q and %q, got %+v", time.Since(began), fault.code, fault.says, fault.mentions, r.Findings)
			}
			return took > 0 && len(others) == 0 && len(r.Blockers()) <= 1 &&
				!slices.ContainsFunc(fault.mentions, func(m string) bool { return !strings.Contains(found.Text(), m) })
		})
		t.Logf("named after %s, with a hold-off of %s", took.Round(100*time.Millisecond), fault.holdOff)
		if took > limit {
			t.Errorf("that is more than %s", limit)
		}
		if found := cluster.ExpectFinding(report, fault.code, fault.says); (found.Severity == "warning") != fault.warning {
			t.Errorf("its severity is %s", found.Severity)
		}
	})
	c.last = fault.code
	if !fault.warning {
		c.expected = append(c.expected, fault.code)
	}
}

// stage runs a subtest, and ends the chain if that could not get to its end.
func (c *addonChain) stage(name string, test func(*testing.T, *operator.Cluster)) {
	ended := false
	c.t.Run(name, func(t *testing.T) {
		test(t, c.cluster.For(t))
		ended = true
	})
	if !ended {
		c.t.FailNow()
	}
}

// cleared waits for the last fault's finding to go.
func (c *addonChain) cleared() {
	c.t.Helper()
	began := time.Now()
	c.cluster.Await(c.last+" to clear", func(r operator.Report) bool {
		found, still := r.Finding(c.last)
		if still && time.Since(began) > time.Minute {
			c.t.Fatalf("a minute after the fix: %s", found.Text())
		}
		return !still
	})
	c.last = ""
}

// onlyExpected checks every blocker that the run has shown, between the stages too.
func (c *addonChain) onlyExpected() {
	c.t.Helper()
	for _, code := range c.run.BlockersShown() {
		if !slices.Contains(c.expected, code) {
			c.t.Errorf("the run showed the blocker %s", code)
		}
	}
}

func (c *addonChain) complete() {
	c.t.Helper()
	c.run.Ready()
	c.onlyExpected()
}

// addonSwap is a cause that puts one fault in place of another, leaving no moment without one.
func addonSwap(old, next string) func(*operator.Cluster) {
	return func(c *operator.Cluster) {
		c.Lab.AddFault(next)
		if old != "" {
			c.Lab.ClearFault(old)
		}
	}
}

// addonAfterEvent is a cause that is there from the start, and shows with the lab's event.
func addonAfterEvent(name, subject string) func(*operator.Cluster) {
	return func(c *operator.Cluster) { c.Lab.AwaitEvent(operator.Patience, name, subject) }
}

// addonAwaitNext waits for an event of that name after the moment.
func addonAwaitNext(c *operator.Cluster, after time.Time, name string) {
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(200 * time.Millisecond) {
		if all := named(c.Lab, name); len(all) > 0 && all[len(all)-1].Time.After(after) {
			return
		}
	}
}

// addonDeletePods skips kubelet's back-off, as an operator would.
func addonDeletePods(c *operator.Cluster, namespace, prefix string) {
	pods := slices.DeleteFunc(strings.Fields(c.Kubectl("-n", namespace, "get", "pods", "-o", "name")),
		func(pod string) bool { return !strings.HasPrefix(pod, "pod/"+prefix) })
	c.Kubectl(append([]string{"-n", namespace, "delete", "--wait=false", "--grace-period=1", "--ignore-not-found"}, pods...)...)
}
