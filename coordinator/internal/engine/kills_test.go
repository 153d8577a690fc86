package engine_test

import (
	"flag"
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/furrow-dev/furrow/coordinator/internal/spec"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the first seed of TestRandomFaults")
	stride    = flag.Int("stride", 7, "TestKillWhileOperating kills around every so many writes")
	seeds     = flag.Uint64("seeds", 30, "how many seeds TestRandomFaults tries")
)

// TestKillAtEveryWrite builds an HA cluster and changes it, once to list the writes and then twice for each.
func TestKillAtEveryWrite(t *testing.T) {
	killAtEach(t, example(t, "ha"), (*sim).buildAndChange, 0, 1)
}

// TestKillWhileOperating does the same from the first roll on, at every stride-th write.
func TestKillWhileOperating(t *testing.T) {
	killAtEach(t, small(t), (*sim).operate, len(simulate(t, small(t), plan{}, (*sim).build)), *stride)
}

func killAtEach(t *testing.T, wanted spec.Spec, whole func(*sim), first, stride int) {
	t.Helper()
	built := len(simulate(t, wanted, plan{}, (*sim).build))
	clean := simulate(t, wanted, plan{}, whole)
	survived := 0
	for n := first; n < len(clean); n += stride {
		write, script := clean[n], (*sim).build
		if n >= built {
			script = whole
		}
		for _, kill := range []fate{killBefore, killAfter} {
			at := plan{fate: func(i int, _ string) fate { return map[int]fate{n: kill}[i] }}
			var writes []attempt
			passed := t.Run(fmt.Sprintf("%s %d %s", kill, n, write.Name), func(t *testing.T) {
				if writes = simulate(t, wanted, at, script); len(writes) <= n || writes[n] != (attempt{write.Name, kill}) {
					t.Errorf("the kill missed its write: %v", writes)
				}
			})
			if !passed {
				return
			}
			survived += min(len(writes), 1) // -run may have left it out
		}
	}
	t.Logf("survived %d kills, around %d writes: %d to build a cluster and %d to change it", survived, len(clean), built, len(clean)-built)
}

func (s *sim) buildAndChange() {
	s.build()
	s.change()
}

// TestRandomFaults takes turns between the shapes of cluster, and between the agent's modes.
func TestRandomFaults(t *testing.T) {
	daemonSet := example(t, "ha")
	daemonSet.Agent.Mode = spec.DaemonSet
	shapes := []struct {
		spec   spec.Spec
		script func(*sim)
	}{{example(t, "ha"), (*sim).buildAndChange}, {example(t, "single-node"), (*sim).build}, {daemonSet, (*sim).build}, {small(t), (*sim).operate}}
	counts, total := map[fate]int{}, 0
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		passed := t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			shape := shapes[seed%uint64(len(shapes))]
			for _, write := range simulate(t, shape.spec, randomPlan(seed), shape.script) {
				counts[write.Fate]++
			}
		})
		if !passed {
			t.Fatalf("seed %d failed: repeat it with -run TestRandomFaults -seed %[1]d -seeds 1", seed)
		}
	}
	delete(counts, lands)
	for _, f := range slices.Sorted(maps.Keys(counts)) {
		t.Logf("%d %s", counts[f], f)
		total += counts[f]
	}
	t.Logf("survived %d faults in %d schedules", total, *seeds)
}

func TestASeedRepeatsItsRun(t *testing.T) {
	run := func() []attempt { return simulate(t, example(t, "ha"), randomPlan(7), (*sim).build) }
	if diff := cmp.Diff(run(), run()); diff != "" {
		t.Errorf("two runs of one seed differ:\n%s", diff)
	}
}
