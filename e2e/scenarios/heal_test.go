//go:build e2e

package scenarios

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/furrow-dev/furrow/e2e/internal/labtest"
	"github.com/furrow-dev/furrow/e2e/internal/operator"
)

// TestHeal loses a worker in each way, with no furrow at work on the workstation.
func TestHeal(t *testing.T) {
	lab := labtest.Start(t, labtest.Options{})
	cluster := lean(t, lab, "cluster.controlPlane.replicas: 1", "healing: {replaceUnhealthy: true, after: 5s}")
	cluster.Up().Ready()
	worker := cluster.Worker(0)
	disks := func() string { return lab.Harvester("get", "pvc", "-o", "jsonpath={.items[*].metadata.uid}") }
	comesBack := func(lose func()) (keptDisks bool) {
		t.Helper()
		uid, before := uidOfVM(lab, worker), disks()
		lose()
		labtest.Eventually(t, operator.Patience, func() error {
			if now := uidOfVM(lab, worker); now == "" || now == uid {
				return fmt.Errorf("%s has no new VM", worker)
			}
			return nil
		})
		cluster.Await("the worker", func(r operator.Report) bool {
			return r.Phase == "Ready" && r.Node(worker).Ready && r.Node(worker).Agent.Connected && len(r.Blockers()) == 0
		})
		return disks() == before
	}

	if !comesBack(func() { lab.DeleteVM(worker) }) {
		t.Error("a VM that was deleted without its disks came back with others")
	}
	if comesBack(func() {
		// This is what Harvester's own interface does.
		claims := strings.Fields(lab.Harvester("get", "vm", worker, "-o", "jsonpath={..claimName}"))
		lab.Harvester("annotate", "vm", worker, "harvesterhci.io/removedPersistentVolumeClaims="+strings.Join(claims, ","))
		lab.DeleteVM(worker)
	}) {
		t.Error("a VM that was deleted with its disks came back with them")
	}

	// A node that is only silent is left alone, however long that lasts.
	uid := uidOfVM(lab, worker)
	lab.AddFault("unplugged=" + worker)
	cluster.Await("the Node to be not Ready", func(r operator.Report) bool { return !r.Node(worker).Ready })
	time.Sleep(15 * time.Second)
	if uidOfVM(lab, worker) != uid || cluster.Status().Phase != "Ready" {
		t.Fatal("a node was replaced on silence alone")
	}
	if comesBack(func() { killVM(t, lab, worker); lab.ClearFault("unplugged=" + worker) }) {
		t.Error("a dead node was replaced with its old disks")
	}
	if left := lab.Harvester("get", "pvc", "-o", "name"); strings.Count(left, worker) != 2 {
		t.Errorf("want the two disks of one worker, got:\n%s", left)
	}
}
