//go:build e2e

package scenarios

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/furrow-dev/furrow/e2e/internal/labtest"
	"github.com/furrow-dev/furrow/e2e/internal/operator"
)

// TestWriters sets rivals on one run. Its node gets no address, so the run goes on holding the Lease.
func TestWriters(t *testing.T) {
	lab := labtest.Start(t, labtest.Options{Faults: []string{"no-dhcp"}})
	cluster := operator.New(t, lab, operator.Example(t, "single-node"))
	home := filepath.Join(lab.Home(), ".furrow")
	run := cluster.Up()
	cluster.AwaitStep("vm/" + cluster.ControlPlane(0))
	hold := leaseHold(cluster)
	holder, _, _ := strings.Cut(hold, "|")
	copied := copyOfState(cluster, "copy")

	refused := func(t *testing.T, result labtest.Result, mention string) {
		if said := result.Stdout + result.Stderr; result.ExitCode != 4 || !strings.Contains(said, mention) {
			t.Errorf("exit code %d, want 4 and a word of %q:\n%s", result.ExitCode, mention, said)
		}
		if now := leaseHold(cluster.For(t)); now != hold || holder == "" {
			t.Errorf("the Lease's hold went from %q to %q", hold, now)
		}
	}
	up := []string{"up", "-f", cluster.File, "--timeout", "40s"}
	t.Run("a second up names the first", func(t *testing.T) {
		refused(t, cluster.For(t).Start(up...).Wait(), "`furrow up` (pid ")
	})
	t.Run("a copy names the directory that acts", func(t *testing.T) {
		refused(t, copied.For(t).Start(up...).Wait(), holder+" is acting on this cluster")
	})
	t.Run("so does a copy with the same host name and path", func(t *testing.T) {
		script := `mount --bind "$0" "$1" && shift && exec furrow "$@"`
		twin := append([]string{"unshare", "--mount", "sh", "-c", script, copied.StateDir, home}, up...)
		refused(t, lab.For(t).Run(labtest.Workstation, twin...), holder+" is acting on this cluster")
	})
	t.Run("a copy takes over from a dead run, and the original then stands back", func(t *testing.T) {
		cluster := cluster.For(t)
		killUp(t, cluster, run)
		clone := startClone(cluster, copied.StateDir)
		labtest.Eventually(t, killPatience, func() error {
			if hold = leaseHold(cluster); !strings.Contains(hold, copied.StateDir) {
				return fmt.Errorf("the Lease is held by %s", hold)
			}
			return nil
		})
		holder, _, _ = strings.Cut(hold, "|")
		refused(t, cluster.Start(up...).Wait(), holder+" is acting on this cluster")
		oneCloneStops(t, clone, startClone(cluster, copied.StateDir))
	})
	t.Run("of two first runs at once, one builds", func(t *testing.T) { twoFirstRuns(t, lab.For(t)) })
}

// startClone runs up on a new tmpfs with the contents of dir, at the same path. Two such clones look as
// alike as two machines made from one disk image, to the inode.
func startClone(cluster *operator.Cluster, dir string) *labtest.Process {
	const script = `cd "$0" && mount -t tmpfs tmpfs "$0" && cp -a . "$0" && exec furrow up -f "$1" --state-dir "$0"`
	return cluster.Lab.Start(labtest.Workstation, "unshare", "--mount", "sh", "-c", script, dir, cluster.File)
}

func oneCloneStops(t *testing.T, stops, goesOn *labtest.Process) {
	select {
	case <-stops.Done():
	case <-goesOn.Done():
		stops, goesOn = goesOn, stops
	case <-time.After(time.Minute):
		t.Fatal("both clones are still at work")
	}
	if result := stops.Wait(); result.ExitCode != 4 || !strings.Contains(result.Stdout, "is acting on this cluster") {
		t.Errorf("exit code %d, want 4 and a word of who acts:\n%s%s", result.ExitCode, result.Stdout, result.Stderr)
	}
	if result := goesOn.Kill(); result.ExitCode != -1 {
		t.Errorf("the other clone ended too:\n%s", result.Stderr)
	}
}

// twoFirstRuns lets two state directories both pass preflight, each with secrets of its own.
func twoFirstRuns(t *testing.T, lab *labtest.Lab) {
	slow := operator.New(t, lab, operator.Example(t, "single-node"), "cluster.name: rivals")
	quick := slow.For(t)
	slow.StateDir, quick.StateDir = filepath.Join(lab.Home(), "slow"), filepath.Join(lab.Home(), "quick")

	lab.AddFault("hold-write=create/leases")
	loser := slow.Up()
	awaitAnother(t, lab, "write-held", 0)
	quick.Up()
	quick.AwaitStep("vm/" + quick.ControlPlane(0))
	hold := leaseHold(quick)
	lab.ClearFault("hold-write")

	uid := lab.Harvester("get", "lease", "furrow-rivals", "-o", `jsonpath={.metadata.labels.furrow\.dev/cluster-uid}`)
	refusal, _ := loser.End(4).Finding("AnotherWriter")
	if text := refusal.Text(); uid == "" || !strings.Contains(text, uid) || !strings.Contains(text, quick.StateDir) {
		t.Errorf("the loser says %q, want the winner's UID %q and directory", text, uid)
	}
	if now := leaseHold(quick); now != hold {
		t.Errorf("the Lease's hold went from %q to %q", hold, now)
	}
}

// leaseHold is the Lease's holder and the time that it took it, with a bar between.
func leaseHold(cluster *operator.Cluster) string {
	return cluster.Lab.Harvester("get", "lease", "furrow-"+cluster.Name, "-o", "jsonpath={.spec.holderIdentity}|{.spec.acquireTime}")
}

func copyOfState(cluster *operator.Cluster, name string) *operator.Cluster {
	copied := *cluster
	copied.StateDir = filepath.Join(cluster.Lab.Home(), name)
	cluster.Lab.MustRun(labtest.Workstation, "cp", "-a", filepath.Dir(filepath.Dir(clusterDir(cluster))), copied.StateDir)
	return &copied
}

// oldOwnerStandsBack runs up from a state directory whose record is from before the hand-over.
func oldOwnerStandsBack(t *testing.T, cluster *operator.Cluster) {
	const workstation = "from 192.168.77.10"
	before := len(writes(cluster.Lab))
	run := cluster.Up()
	run.Ready()
	if !strings.Contains(run.Stderr(), "the cluster's own coordinator") {
		t.Errorf("the old owner does not say who acts:\n%s", run.Stderr())
	}
	for _, write := range writes(cluster.Lab)[before:] {
		if strings.Contains(write.Detail, workstation) && !strings.Contains(write.Detail, "dry-run") && !strings.Contains(write.Subject, "reviews") {
			t.Errorf("the old owner wrote: %v", write)
		}
	}
}
