//go:build e2e

package scenarios

import (
	"regexp"
	"testing"

	"github.com/furrow-dev/furrow/e2e/internal/capirig"
)

// TestPivotCAPIKills kills `furrow pivot capi` before and after each of its writes. After every write the rig
// checks that only one cluster acts, and that no provider could delete a machine.
func TestPivotCAPIKills(t *testing.T) {
	rig := capirig.Start(t)

	t.Run("move", func(t *testing.T) {
		before := rig.Populate("move")
		killAtEveryWrite(t, rig, "-n", "move").Want(t, 0, "Done")
		rig.WantMoved(t, "move", before)
	})

	t.Run("abort after each write", func(t *testing.T) {
		before := rig.Populate("abort")
		for last, committing := 0, false; !committing && !t.Failed(); last++ {
			killed := rig.Pivot(func(n int, w capirig.Write) capirig.Fate {
				if committing = w.IsCommit(); committing {
					t.Logf("aborted at each of %d points", n+1)
					return capirig.KillBefore
				} else if n == last {
					return capirig.KillAfter
				}
				return capirig.Pass
			}, "-n", "abort")
			if !killed.Killed {
				t.Fatalf("the move ended before write %d: %v", last, killed.Err())
			}
			if committing {
				killAtEveryWrite(t, rig, "-n", "abort", "--abort").Want(t, 0, "Aborted")
			} else {
				rig.Pivot(nil, "-n", "abort", "--abort").Want(t, 0, "Aborted")
			}
			capirig.WantSame(t, "the source", before, rig.Source.Objects("abort"))
			capirig.WantSame(t, "the target", nil, rig.Target.Objects("abort"))
		}
		rig.Pivot(nil, "-n", "abort").Want(t, 0, "Done")
		rig.WantMoved(t, "abort", before)
	})
}

// killAtEveryWrite runs the command until it ends by itself. Each write that no run has made yet ends two
// runs: one just before it, and one just after.
func killAtEveryWrite(t *testing.T, rig *capirig.Rig, args ...string) capirig.Outcome {
	// What tells one write to a path from another: a phase, a created object's name, or what a patch touches.
	telling := regexp.MustCompile(`"phase":"\w+"|"name":"[\w-]+"|"(managedFields|finalizers|ownerReferences|annotations|paused)"`)
	met := map[string]int{}
	for kills := 0; ; kills++ {
		outcome := rig.Pivot(func(_ int, w capirig.Write) capirig.Fate {
			key := w.String()
			for _, part := range telling.FindAllString(w.Body, -1) {
				key += part
			}
			met[key]++
			return map[int]capirig.Fate{1: capirig.KillBefore, 2: capirig.KillAfter}[met[key]]
		}, args...)
		if !outcome.Killed {
			t.Logf("%v: killed %d times, at %d writes", args, kills, len(met))
			return outcome
		}
	}
}
