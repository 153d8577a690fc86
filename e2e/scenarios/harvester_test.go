//go:build e2e

package scenarios

import (
	"strings"
	"testing"
	"time"

	"github.com/furrow-dev/furrow/e2e/internal/labtest"
	"github.com/furrow-dev/furrow/e2e/internal/operator"
)

// namedWithin is how soon after a condition can be observed its finding must be shown.
const namedWithin = 15 * time.Second

// TestPreflight brings about each fault that must end `up` before any VM exists.
func TestPreflight(t *testing.T) {
	lab := labtest.Start(t, labtest.Options{})
	const harvester = "providerConfig.harvester."
	for _, c := range []struct {
		name, fault, setting, code string
		mentions                   []string
	}{
		{name: "internal address", fault: "kubeconfig-internal-address", code: "HarvesterUnreachable", mentions: []string{"internal address"}},
		{name: "port blocked", fault: "harvester-port-blocked", code: "HarvesterUnreachable", mentions: []string{"blocked"}},
		{name: "unknown CA", fault: "harvester-unknown-ca", code: "HarvesterUnreachable", mentions: []string{"a CA that"}},
		{name: "token expired", fault: "token-expired", code: "HarvesterUnauthorized", mentions: []string{"no longer accepts"}},
		{name: "right missing", fault: "right-missing", code: "HarvesterUnauthorized", mentions: []string{"create virtualmachines"}},
		{name: "wrong image", setting: harvester + "imageName: default/image-5rs", code: "ImageNotFound", mentions: []string{"default/image-5rs6d"}},
		{name: "image in another namespace", setting: harvester + "imageName: harvester-public/image-5rs6d", code: "ImageNotFound", mentions: []string{"default/image-5rs6d"}},
		{name: "wrong network", setting: harvester + "networkName: default/vlan40", code: "NetworkNotFound", mentions: []string{"default/vlan40-workloads"}},
		{name: "wrong namespace", setting: harvester + "namespace: nowhere", code: "NamespaceNotFound"},
		{name: "ISO", fault: "image-iso", code: "ImageNotBootable", mentions: []string{"ISO", "metal-amd64.qcow2"}},
		{name: "compressed", fault: "image-compressed", code: "ImageNotBootable", mentions: []string{"compressed", "metal-amd64.qcow2"}},
		{name: "import out of retries", fault: "image-import-failing", code: "ImageImportFailed", mentions: []string{"given up"}},
		{name: "import stalled", fault: "image-import-stalled", setting: "diagnosis.holdOffs.ImageImportFailed: 5s", code: "ImageImportFailed", mentions: []string{"stands still"}},
		{name: "memory", fault: "no-capacity", code: "InsufficientCapacity", mentions: []string{"memory"}},
		{name: "disk", fault: "no-disk-space", code: "InsufficientCapacity", mentions: []string{"disk"}},
		{name: "quota short by the overhead", fault: "quota=8Gi", code: "InsufficientCapacity", mentions: []string{"quota"}},
		{name: "unknown class", setting: "cluster.controlPlane.extraDisks: [{sizeGB: 50, storageClass: longhorn}]", code: "VMRefused", mentions: []string{"harvester-longhorn"}},
		{name: "VIP off the network", setting: "network.vip: 10.41.0.230", code: "VIPWrongSubnet", mentions: []string{"10.41.0.0/24", "10.40.0.0/24"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			cluster := operator.New(t, lab, operator.Example(t, "single-node"))
			if c.setting != "" {
				cluster.Edit(c.setting)
			}
			if c.fault != "" {
				cluster.Lab.AddFault(c.fault)
				defer awaitCleanPlan(t, lab)
				defer cluster.Lab.ClearFault(c.fault)
			}
			run := cluster.Up()
			began := time.Now()
			cluster.ExpectFinding(run.End(4), c.code, c.mentions...)
			if took := time.Since(began); took > namedWithin {
				t.Errorf("named after %s", took)
			}
			if made := named(lab, "disk-created"); len(made) > 0 {
				t.Errorf("disks were made: %v", made)
			}
		})
	}

	t.Run("a display name resolves", func(t *testing.T) {
		cluster := operator.New(t, lab, operator.Example(t, "single-node"), harvester+"imageName: default/talos-v1-12-1")
		cluster.Report(0, "plan", "-f", cluster.File)
	})
	t.Run("a foreign VM, and then its leftover disk", func(t *testing.T) {
		cluster := operator.New(t, lab, operator.Example(t, "single-node"))
		name := cluster.ControlPlane(0)
		cluster.Lab.CreateVM(name)
		uid := cluster.Lab.Harvester("get", "vm", name, "-o", "jsonpath={.metadata.uid}")
		cluster.ExpectFinding(cluster.Up().End(4), "ForeignResource", name, "neither used nor deleted")
		cluster.Furrow(3, "destroy", cluster.Name, "--yes")
		if now := cluster.Lab.Harvester("get", "vm", name, "-o", "jsonpath={.metadata.uid}"); now != uid {
			t.Errorf("the VM's UID went from %s to %s", uid, now)
		}

		// Harvester would hand an old disk to a new VM that names it, so ours must name others.
		cluster.Lab.AwaitEvent(operator.Patience, "vm-running", name)
		cluster.Lab.Harvester("delete", "vm", name)
		leftovers := cluster.Lab.Harvester("get", "pvc", "-o", "name")
		cluster.Lab.AddFault("no-dhcp")
		run := cluster.Up()
		cluster.AwaitStep("vm/" + name)
		run.Kill()
		for _, claim := range strings.Fields(cluster.Lab.Harvester("get", "vm", name, "-o", "jsonpath={..claimName}")) {
			if strings.Contains(leftovers, claim) {
				t.Errorf("the new VM uses the leftover disk %s", claim)
			}
		}
		cluster.Furrow(0, "destroy", cluster.Name, "--yes")
		if left := cluster.Lab.Harvester("get", "pvc", "-o", "name"); left != leftovers || left == "" {
			t.Errorf("after destroy the disks are %q, want the leftovers %q", left, leftovers)
		}
	})
}

// awaitCleanPlan shows that a finding clears once its fault is fixed.
func awaitCleanPlan(t *testing.T, lab *labtest.Lab) {
	cluster := operator.New(t, lab, operator.Example(t, "single-node"))
	labtest.Eventually(t, time.Minute, func() error { return cluster.Start("plan", "-f", cluster.File).Wait().Err() })
}

// TestHarvesterMidRun takes one VM through each reason for not starting, and then on to Ready.
func TestHarvesterMidRun(t *testing.T) {
	const holdOff = 6 * time.Second
	lab := labtest.Start(t, labtest.Options{Faults: []string{"claim-missing", "attach-failed"}})
	cluster := operator.New(t, lab, operator.Example(t, "single-node"), "diagnosis.holdOffs.VMNotStarting: "+holdOff.String())
	run := cluster.Up()
	expect := func(name, code, mention string) {
		t.Run(name, func(t *testing.T) {
			c, began := cluster.For(t), time.Now()
			report := c.Await(code+" about "+mention, func(r operator.Report) bool {
				found, _ := r.Finding(code)
				return strings.Contains(found.Text(), mention)
			})
			if took := time.Since(began); took > namedWithin {
				t.Errorf("named after %s", took)
			}
			c.ExpectFinding(report, code, mention)
		})
	}

	expect("claim missing", "VMNotStarting", "claim is missing")
	lab.AddFault("unschedulable")
	lab.ClearFault("claim-missing")
	expect("unschedulable", "VMNotStarting", "were unschedulable")
	lab.ClearFault("unschedulable")
	expect("attach failed", "VMNotStarting", "FailedAttachVolume")

	lab.AddFault("token-expired")
	expect("token expires", "HarvesterUnauthorized", "no VM is taken for gone")
	lab.ClearFault("token-expired")
	lab.ClearFault("attach-failed")
	run.Ready()
	if made := named(lab, "disk-created"); len(made) != 2 {
		t.Errorf("disks made: %v, want the one VM's two", made)
	}
}
