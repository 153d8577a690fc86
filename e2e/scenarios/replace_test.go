//go:build e2e

package scenarios

import (
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/furrow-dev/furrow/e2e/internal/labtest"
	"github.com/furrow-dev/furrow/e2e/internal/operator"
)

// lean is the HA example with one worker, and without the addons that say nothing about machines.
func lean(t *testing.T, lab *labtest.Lab, settings ...string) *operator.Cluster {
	t.Helper()
	return operator.New(t, lab, operator.Example(t, "ha"), append([]string{
		"cluster.workers.replicas: 1", "addons.storage.type: none", "addons.loadBalancer.type: none", "network.loadBalancerPool: null",
	}, settings...)...)
}

func uidOfVM(lab *labtest.Lab, name string) string {
	return lab.Harvester("get", "vm", name, "--ignore-not-found", "-o", "jsonpath={.metadata.uid}")
}

// killVM cuts the power of this VM for good, but not that of a later one of its name.
func killVM(t *testing.T, lab *labtest.Lab, name string) {
	t.Helper()
	lab.PowerOff(name)
	lab.Harvester("wait", "vmi/"+name, "--for", "delete")
	lab.Harvester("patch", "vm", name, "--type", "merge", "-p", `{"spec": {"runStrategy": "Halted"}}`)
	lab.PowerOn(name)
}

func patchResource(t *testing.T, cluster *operator.Cluster, patch string) {
	t.Helper()
	eventualKubectl(t, cluster, "patch", "furrowcluster", cluster.Name, "-n", "furrow-system", "--type", "merge", "-p", patch)
}

// expectOneEtcd checks that every control plane lists the same voting members, and only them.
func expectOneEtcd(t *testing.T, cluster *operator.Cluster, count int) {
	t.Helper()
	report, lists := cluster.Status(), []string{}
	for i := range count {
		address := report.Node(cluster.ControlPlane(i)).Address
		var members []string
		for _, row := range strings.Split(cluster.Talosctl("-e", address, "-n", address, "etcd", "members"), "\n")[1:] {
			fields := strings.Fields(row)
			members = append(members, fields[2]+" "+fields[1]+" learner="+fields[len(fields)-1])
		}
		slices.Sort(members)
		lists = append(lists, strings.Join(members, ", "))
	}
	if lists = slices.Compact(lists); len(lists) != 1 || strings.Count(lists[0], "learner=false") != count || strings.Contains(lists[0], "learner=true") {
		t.Errorf("etcd's members are %q, want the same %d voters everywhere", lists, count)
	}
}

func replaceNode(t *testing.T, cluster *operator.Cluster, node string) (progress string) {
	t.Helper()
	before, began := uidOfVM(cluster.Lab, node), time.Now()
	progress = cluster.Furrow(0, "node", "replace", cluster.Name, node, "--yes", "--timeout", "4m").Stderr
	t.Logf("%s was replaced in %s", node, time.Since(began).Round(time.Second))
	if os.Getenv("FURROW_SHOW_PROGRESS") != "" {
		t.Log(progress)
	}
	if after := uidOfVM(cluster.Lab, node); after == "" || after == before {
		t.Fatalf("the VM of %s has UID %q, and had %q", node, after, before)
	}
	return progress
}

// TestReplace replaces the node that was bootstrapped while it runs, and then a dead control plane.
func TestReplace(t *testing.T) {
	lab := labtest.Start(t, labtest.Options{})
	cluster := lean(t, lab, "cluster.workers: null")
	cluster.Up().Ready()
	first, dead := cluster.ControlPlane(0), cluster.ControlPlane(1)
	uid := uidOfVM(lab, first)
	if said := cluster.Furrow(2, "node", "replace", cluster.Name, first).Stderr; !strings.Contains(said, uid) || uidOfVM(lab, first) != uid {
		t.Errorf("with no approval it said: %s", said)
	}
	cluster.Furrow(3, "node", "replace", cluster.Name, "worker-7", "--yes")

	checkWrites := keepWriting(t, cluster)
	if progress := replaceNode(t, cluster, first); strings.Contains(progress, "BLOCKER") {
		t.Errorf("a healthy replacement showed a blocker:\n%s", progress)
	}
	expectOneEtcd(t, cluster, 3)

	killVM(t, lab, dead)
	cluster.Await("NodeDown", func(r operator.Report) bool { _, found := r.Finding("NodeDown"); return found })
	replaceNode(t, cluster, dead)
	expectOneEtcd(t, cluster, 3)
	checkWrites()
	if disks := lab.Harvester("get", "pvc", "-o", "name"); strings.Count(disks, "\n") != 2 {
		t.Errorf("want one disk for each node, got:\n%s", disks)
	}
}

// TestScaleControlPlanes goes from one control plane to three and five, and back to one.
func TestScaleControlPlanes(t *testing.T) {
	lab := labtest.Start(t, labtest.Options{})
	cluster := lean(t, lab, "cluster.workers: null", "cluster.controlPlane.replicas: 1", "cluster.controlPlane.cpu: 2", "cluster.controlPlane.memoryMB: 4096")
	cluster.Up().Ready()
	if said := cluster.Furrow(2, "node", "replace", cluster.Name, "cp-0", "--yes").Stderr; !strings.Contains(said, "only control plane") {
		t.Errorf("replacing the only control plane: %s", said)
	}
	checkWrites := keepWriting(t, cluster)
	for _, count := range []int{3, 5, 1} {
		cluster.Edit("cluster.controlPlane.replicas: " + strconv.Itoa(count))
		if count == 1 {
			cluster.Furrow(2, "up", "-f", cluster.File)
		}
		run := cluster.Up("--yes")
		if report := run.Ready(); len(report.Nodes) != count || len(run.BlockersShown()) > 0 {
			t.Errorf("scaling to %d left %d nodes and showed %v", count, len(report.Nodes), run.BlockersShown())
		}
		expectOneEtcd(t, cluster, count)
	}
	checkWrites()
	if left := lab.Harvester("get", "vm,pvc", "-o", "name"); strings.Count(left, "\n") != 1 {
		t.Errorf("want one VM and its disk, got:\n%s", left)
	}
}
