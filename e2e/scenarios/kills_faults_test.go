//go:build e2e

package scenarios

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/furrow-dev/furrow/e2e/internal/labtest"
	"github.com/furrow-dev/furrow/e2e/internal/operator"
)

// TestFaultsInOneRun puts one `furrow up`, which is never restarted, through each fault in turn.
func TestFaultsInOneRun(t *testing.T) {
	lost := []string{
		"drop-reply=create/leases", "drop-reply=create/virtualmachines", "drop-reply=" + leaseTransfer,
		"talos-reply-dropped=ApplyConfiguration", "talos-reply-dropped=Bootstrap",
	}
	// Without Harvester the standby cannot take over, so the run lasts for as long as the faults need.
	lab := labtest.Start(t, labtest.Options{Faults: append(lost, "harvester-blocked-from-vlan")})
	cluster := operator.New(t, lab, operator.Guide(t, "single-node"), "diagnosis.holdOffs.PivotNotProven: 10m")
	cluster.StateDir = filepath.Join(lab.Home(), "small")
	disk := smallDisk{lab, cluster.StateDir}
	disk.mount()
	disk.leave(0)
	run := cluster.Up()

	var (
		first []byte
		stale *operator.Cluster
	)
	stages := []struct {
		name string
		test func(*testing.T, *operator.Cluster)
	}{
		{"a disk with no room for the record", func(t *testing.T, c *operator.Cluster) { noRoomForRecord(t, c, disk) }},
		{"a disk with no room for the images", func(t *testing.T, c *operator.Cluster) {
			noRoomForImages(t, c, disk)
			stale = copyOfState(cluster, "stale")
			first = firstSecrets(t, stale.For(t))
		}},
		{"expired watches", expiredWatches},
		{"a reboot while addons are installed", rebootMidRun},
		{"Harvester away for a minute", harvesterAwayAMinute},
	}
	for _, stage := range stages {
		if !t.Run(stage.name, func(t *testing.T) { stage.test(t, cluster.For(t)) }) {
			return
		}
	}
	lab.ClearFault("harvester-blocked-from-vlan")
	run.Ready()

	if dropped := slices.Concat(named(lab, "reply-dropped"), named(lab, "talos-reply-dropped")); len(dropped) != len(lost) {
		t.Errorf("the lab dropped the replies %v, want %v", dropped, lost)
	}
	t.Logf("blockers shown: %v", run.BlockersShown())
	if shown := strings.Count(run.Stderr(), "BLOCKER HarvesterUnreachable"); shown != 1 {
		t.Errorf("HarvesterUnreachable was shown %d times, want once: a lost reply or an expired watch needs no word", shown)
	}
	oldOwnerStandsBack(t, stale)
	nothingLost(t, cluster, first)
	if !t.Failed() {
		t.Logf("survived %d faults and %d lost replies", len(stages), len(lost))
	}
}

// smallDisk is a tmpfs that only the lab's workstation sees.
type smallDisk struct {
	lab *labtest.Lab
	dir string
}

func (d smallDisk) run(script string) { d.lab.MustRun(labtest.Workstation, "sh", "-ec", script, d.dir) }

func (d smallDisk) mount() {
	d.run(`mkdir "$0"; mount -t tmpfs -o size=256m,mode=700 tmpfs "$0"; fallocate -l 256m "$0/ballast"`)
}

// leave frees so many KiB of the disk, in all.
func (d smallDisk) leave(kib int) { d.run(fmt.Sprintf(`truncate -s %dK "$0/ballast"`, 256<<10-kib)) }

func noRoomForRecord(t *testing.T, cluster *operator.Cluster, disk smallDisk) {
	cluster.Await("the record's save to fail", func(r operator.Report) bool {
		full, _ := r.Finding("StateNotSaved")
		return strings.Contains(full.Text(), "record.db")
	})
	cluster.AwaitFinding("StateNotSaved", "no space left on device", "Free space")
	if made := cluster.Lab.Harvester("get", "vm,pvc,lease", "-o", "name"); made != "" {
		t.Fatalf("Harvester has %s, and the secrets are not saved", made)
	}
	disk.leave(1 << 10)
}

func noRoomForImages(_ *testing.T, cluster *operator.Cluster, disk smallDisk) {
	node := cluster.ControlPlane(0)
	cluster.Await("the config to wait for the image", func(r operator.Report) bool {
		return r.Step("config/"+node).WaitingFor == "the agent's image"
	})
	cluster.AwaitFinding("StateNotSaved", "no space left on device", "Free space")
	disk.leave(256 << 10)
	cluster.AwaitStep("config/" + node)
}

func expiredWatches(t *testing.T, cluster *operator.Cluster) {
	watches := len(named(cluster.Lab, "watch"))
	cluster.Lab.AddFault("watches-expired")
	awaitAnother(t, cluster.Lab, "watch", watches)
	cluster.Lab.ClearFault("watches-expired")
	if report := cluster.AwaitStep("vip"); len(report.Blockers()) > 0 {
		t.Errorf("blockers = %+v, want none", report.Blockers())
	}
}

func rebootMidRun(t *testing.T, cluster *operator.Cluster) {
	node := cluster.ControlPlane(0)
	cluster.AwaitStep("cilium")
	cluster.Lab.AddFault("reboot=" + node)
	report := cluster.Await("the node to go down", func(r operator.Report) bool { return !r.Node(node).Agent.Connected })
	if report.Step("etcd").State != "done" || report.Step("traefik").State == "done" {
		t.Errorf("steps = %+v, want etcd still done and addons still to come", report.Steps)
	}
	cluster.Await("the node to come back", func(r operator.Report) bool { return r.Node(node).Agent.Connected })
}

func harvesterAwayAMinute(t *testing.T, cluster *operator.Cluster) {
	cluster.Lab.AddFault("harvester-away")
	back := time.After(time.Minute)
	report := cluster.Await("a word of Harvester", func(r operator.Report) bool {
		_, found := r.Finding("HarvesterUnreachable")
		return found
	})
	if away, _ := report.Finding("HarvesterUnreachable"); !strings.Contains(away.Text(), "10.30.0.10") {
		t.Errorf("%s\ndoes not name the server", away.Text())
	}
	<-back
	cluster.Lab.ClearFault("harvester-away")
	cluster.Await("the finding to clear", func(r operator.Report) bool {
		_, found := r.Finding("HarvesterUnreachable")
		return !found
	})
}
