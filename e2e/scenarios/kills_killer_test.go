//go:build e2e

package scenarios

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gofrs/flock"

	"github.com/furrow-dev/furrow/e2e/internal/labtest"
	"github.com/furrow-dev/furrow/e2e/internal/operator"
)

// killPatience bounds the way from one kill to the next.
const killPatience = 3 * time.Minute

// killer runs `furrow up` again and again, each time until a write is held, and counts the kills.
type killer struct {
	t       *testing.T
	cluster *operator.Cluster
	began   time.Time
	kills   int
	kinds   map[string]bool
}

func (k *killer) count(moment, kind string) {
	k.kills++
	k.kinds[kind] = true
	k.t.Logf("%4.0fs: killed just %s: %s", time.Since(k.began).Seconds(), moment, kind)
}

// clusterDir is where the workstation keeps the cluster.
func clusterDir(c *operator.Cluster) string {
	return filepath.Join(cmp.Or(c.StateDir, filepath.Join(c.Lab.Home(), ".furrow")), "clusters", c.Name)
}

// killUp returns once the process itself is gone, and not only the lab's client that started it.
func killUp(t *testing.T, cluster *operator.Cluster, run *operator.Run) {
	t.Helper()
	if result := run.Kill(); result.ExitCode != -1 {
		t.Fatalf("furrow up had ended by itself, with exit code %d\n%s", result.ExitCode, result.Stdout)
	}
	lock := flock.New(filepath.Join(clusterDir(cluster), "lock"))
	labtest.Eventually(t, killPatience, func() error {
		if free, err := lock.TryLock(); !free {
			return errors.Join(errors.New("the killed process still holds its lock"), err)
		}
		return lock.Unlock()
	})
}

// awaitAnother waits until the lab has logged more than seen events of that name.
func awaitAnother(t *testing.T, lab *labtest.Lab, name string, seen int) {
	t.Helper()
	labtest.Eventually(t, killPatience, func() error {
		if len(named(lab, name)) <= seen {
			return fmt.Errorf("the lab has logged no new %s", name)
		}
		return nil
	})
}

// at runs up until the fault holds a write, which the lab logs as event, and kills it there.
func (k *killer) at(fault, event string) {
	k.t.Helper()
	lab := k.cluster.Lab
	held, left := len(named(lab, event)), len(named(lab, "sender-left"))
	lab.AddFault(fault)
	run := k.cluster.Up()
	awaitAnother(k.t, lab, event, held)
	killUp(k.t, k.cluster, run)
	if strings.HasPrefix(fault, "hold-") {
		awaitAnother(k.t, lab, "sender-left", left)
	}
	lab.ClearFault(fault)
}

// aroundHarvester kills up before a write to Harvester and after it. Done says whether it took effect.
func (k *killer) aroundHarvester(kind, write string, done func() bool) {
	k.t.Helper()
	k.at("hold-write="+write, "write-held")
	k.expect(kind, "before", done)
	k.at("hold-reply="+write, "reply-held")
	k.expect(kind, "after", done)
}

// aroundTalos does the same for a call of the Talos API.
func (k *killer) aroundTalos(kind, call string, done func() bool) {
	k.t.Helper()
	k.at("talos-call-held="+call, "talos-call-held")
	k.expect(kind, "before", done)
	k.at("talos-reply-held="+call, "talos-reply-held")
	k.expect(kind, "after", done)
}

// expect counts a kill only if it fell on the side of the write that was meant.
func (k *killer) expect(kind, moment string, done func() bool) {
	k.t.Helper()
	if moment == "before" && done() {
		k.t.Fatalf("%s took effect, though its sender was killed before", kind)
	}
	labtest.Eventually(k.t, killPatience, func() error {
		if moment == "after" && !done() {
			return fmt.Errorf("%s has not taken effect, though its sender was killed after", kind)
		}
		return nil
	})
	k.count(moment, kind)
}

// aroundKubernetes kills up before and after each of the writes, in whatever order it makes them.
func (k *killer) aroundKubernetes(trap *writeTrap, writes []kubeWrite) {
	k.t.Helper()
	next := map[kubeWrite]string{}
	for _, write := range writes {
		next[write] = "before"
	}
	for len(next) > 0 {
		trap.arm(slices.Collect(maps.Keys(next)))
		run := k.cluster.Up()
		select {
		case held := <-trap.held:
			moment := next[held.kubeWrite]
			k.atHeld(trap, run, held, moment)
			if next[held.kubeWrite] = "after"; moment == "after" {
				delete(next, held.kubeWrite)
			}
		case <-run.Done():
			k.t.Fatalf("furrow up ended without these writes: %v", next)
		case <-time.After(killPatience):
			k.t.Fatalf("furrow up has made none of these writes: %v", next)
		}
	}
	trap.arm(nil)
}

func (k *killer) atHeld(trap *writeTrap, run *operator.Run, held heldWrite, moment string) {
	k.t.Helper()
	defer close(held.admit)
	if moment == "after" {
		// A webhook cannot hold a reply, but a stopped process cannot read one.
		note, err := os.ReadFile(filepath.Join(clusterDir(k.cluster), "lock"))
		pid := regexp.MustCompile(`pid (\d+)`).FindSubmatch(note)
		if pid == nil {
			k.t.Fatalf("the lock file says %q (%v), want a pid", note, err)
		}
		k.cluster.Lab.MustRun(labtest.Workstation, "sh", "-c", "kill -STOP "+string(pid[1]))
		trap.letPass(held.kubeWrite)
		held.admit <- true
		labtest.Eventually(k.t, killPatience, func() error { return trap.stored(held.request) })
	}
	killUp(k.t, k.cluster, run)
	k.count(moment, held.kind)
}

// coordinatorAt kills the in-cluster coordinator once the lab has logged more than seen of the event.
func (k *killer) coordinatorAt(event string, seen int) {
	k.t.Helper()
	lab, node := k.cluster.Lab, k.cluster.ControlPlane(0)
	awaitAnother(k.t, lab, event, seen)
	pids := strings.Fields(lab.MustRun(node, "pgrep", "-f", "serve .*--cluster="+k.cluster.Name+"( |$)"))
	if len(pids) != 1 {
		k.t.Fatalf("the coordinators on %s are %v, want one", node, pids)
	}
	lab.MustRun(node, "sh", "-c", "kill -KILL "+pids[0]+"; while [ -e /proc/"+pids[0]+" ]; do sleep 0.1; done")
}
