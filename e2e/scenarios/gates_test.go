package scenarios

import (
	"fmt"
	"strings"
	"testing"

	"github.com/furrow-dev/furrow/e2e/internal/labtest"
	"github.com/furrow-dev/furrow/e2e/internal/operator"
)

const (
	singleVIP   = "10.40.0.230"
	strangerMAC = "3c:ec:ef:40:00:99"
)

// TestGates takes one node through each gate that protects it, closed and then open, and destroys it
// beside a neighbour whose name starts with its own.
func TestGates(t *testing.T) {
	lab := labtest.Start(t, labtest.Options{
		Faults: []string{"address-taken=" + singleVIP, "data-volume-unmounted", "harvester-blocked-from-vlan"},
	})
	cluster := operator.New(t, lab, operator.Guide(t, "single-node"))
	run := cluster.Up()

	for _, stage := range []struct {
		name string
		test func(*testing.T, *operator.Cluster)
	}{
		{"a stranger on the VIP holds etcd back", strangerHoldsEtcd},
		{"an unmounted volume keeps Longhorn off the disk", unmountedVolume},
		{"a standby without Harvester does not become the owner", func(t *testing.T, c *operator.Cluster) { standbyWithoutHarvester(t, c, run) }},
		{"the real tools agree with status", toolsAgree},
		{"destroy leaves the neighbour", destroyBesideNeighbour},
	} {
		if !t.Run(stage.name, func(t *testing.T) { stage.test(t, cluster.For(t)) }) {
			return
		}
	}
}

func strangerHoldsEtcd(t *testing.T, cluster *operator.Cluster) {
	// The volume's finding comes later, so by then the VIP has long been all that etcd waits for.
	report := cluster.Await("both blockers", func(r operator.Report) bool { return len(r.Blockers()) == 2 })
	if conflict, _ := report.Finding("VIPConflict"); !strings.Contains(conflict.Summary, strangerMAC) {
		t.Errorf("blockers = %+v, want a VIPConflict that names %s", report.Blockers(), strangerMAC)
	}
	if got := report.Step("etcd").WaitingFor; got != "the VIP to be free" {
		t.Errorf("etcd waits for %q", got)
	}
	if calls := named(cluster.Lab, "Bootstrap"); len(calls) > 0 {
		t.Fatalf("bootstrap was sent while a stranger held the VIP: %v", calls)
	}
	expectMetrics(t, cluster, report.MetricsURL,
		`code="VIPConflict",severity="blocker"} 1`, `state="waiting",step="etcd"} 1`, `furrow_step_duration_seconds{`,
		`furrow_agent_connected{`, `state="unmounted",volume="longhorn"} 1`)

	cluster.Lab.ClearFault("address-taken")
	cluster.AwaitStep("vip")
	oneBootstrap(t, cluster)
}

func unmountedVolume(t *testing.T, cluster *operator.Cluster) {
	node := cluster.ControlPlane(0)
	report := cluster.Await("Longhorn to run", func(r operator.Report) bool {
		return r.Step("longhorn").WaitingFor == "a node with a Longhorn disk"
	})
	cluster.ExpectFinding(report, "VolumeNotReady", "/dev/vdb", "/var/mnt/longhorn")
	disks := func() string {
		return cluster.Kubectl("get", "nodes.longhorn.io", "-n", "longhorn-system", "-o", "jsonpath={.items[*].spec.disks.*.path}")
	}
	if got := disks(); got != "" {
		t.Fatalf("Longhorn uses %q while the volume is unmounted", got)
	}

	cluster.Lab.ClearFault("data-volume-unmounted")
	cluster.AwaitStep("longhorn")
	if got := strings.TrimSuffix(disks(), "/"); got != "/var/mnt/longhorn" {
		t.Errorf("Longhorn's disk on %s is %q, want the data volume", node, got)
	}
}

func standbyWithoutHarvester(t *testing.T, cluster *operator.Cluster, run *operator.Run) {
	cluster.AwaitFinding("PivotNotProven", "cannot reach Harvester")
	lease := cluster.Lab.Harvester("get", "lease", "furrow-"+cluster.Name, "-o", "jsonpath={.metadata.annotations}")
	if owner := cluster.Status().Owner; owner != "workstation" || !strings.Contains(lease, `"workstation"`) {
		t.Fatalf("the owner is %s and the Lease says %s, want the workstation", owner, lease)
	}

	// A killed run deletes nothing, its state can still be seen, and the next run goes on.
	run.Kill()
	if report := cluster.Status(); report.Acting || report.Owner != "workstation" || !report.Nodes[0].Agent.Connected {
		t.Errorf("with up dead, status = %+v, want a live view in which nothing acts", report)
	}
	cluster.Lab.ClearFault("harvester-blocked-from-vlan")
	cluster.Up().Ready()
}

func destroyBesideNeighbour(t *testing.T, cluster *operator.Cluster) {
	lab := cluster.Lab
	// The neighbour gets its VM and disks, and no address, so that it costs no second control plane.
	neighbour := operator.New(t, lab, operator.Example(t, "single-node"), "cluster.name: "+cluster.Name+"-cp", "network.vip: 10.40.0.229")
	lab.AddFault("no-dhcp=" + neighbour.ControlPlane(0))
	run := neighbour.Up()
	neighbour.AwaitStep("vm/" + neighbour.ControlPlane(0))
	run.Kill()
	lab.CreateVM(cluster.Name + "-worker-0")
	lab.AwaitEvent(operator.Patience, "vm-running", cluster.Name+"-worker-0")

	list := func() []string {
		return strings.Split(lab.Harvester("get", "vm,vmi,pvc,lease", "-o", `jsonpath={range .items[*]}{.metadata.name} {.metadata.uid}{"\n"}{end}`), "\n")
	}
	var ours, others []string
	for _, object := range list() {
		if strings.HasPrefix(object, cluster.ControlPlane(0)) || strings.HasPrefix(object, "furrow-"+cluster.Name+" ") {
			ours = append(ours, object)
		} else {
			others = append(others, object)
		}
	}
	if len(ours) != 5 {
		t.Fatalf("ours = %v, want a VM, its instance, two disks and a Lease", ours)
	}

	cluster.Furrow(2, "destroy", cluster.Name) // nobody approves
	cluster.Furrow(0, "destroy", cluster.Name, "--yes")
	if left := list(); fmt.Sprint(left) != fmt.Sprint(others) {
		t.Errorf("after destroy Harvester has\n%v\nwant\n%v", left, others)
	}
	cluster.Furrow(3, "status", cluster.Name)
	if step := neighbour.Status().Step("vm/" + neighbour.ControlPlane(0)); step.State != "done" {
		t.Errorf("the neighbour's VM step = %+v", step)
	}
}
