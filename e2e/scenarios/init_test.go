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

// initialized is a single node's cluster, from the file that `furrow init` writes.
func initialized(t *testing.T, lab *labtest.Lab, name string, flags ...string) *operator.Cluster {
	t.Helper()
	path := filepath.Join(lab.Home(), name+"-init.yaml")
	lab.For(t).MustRun(labtest.Workstation, append([]string{
		"furrow", "init", "-f", path, "--name", name, "--control-planes", "1", "--vip", "10.40.0.230", "--pool", "10.40.0.240-10.40.0.250",
	}, flags...)...)
	return operator.New(t, lab, path)
}

func importedImages(lab *labtest.Lab) []string {
	return strings.Fields(lab.Harvester("get", "vmimage", "-l", "harvesterhci.io/creator=furrow", "-o", "name"))
}

// TestInitAndPlan needs no VM: it stops at what `init` and `plan` say.
func TestInitAndPlan(t *testing.T) {
	lab := labtest.Start(t, labtest.Options{})
	cluster := initialized(t, lab, "first")
	for mention, args := range map[string][]string{
		"--name":  {"init", "-f", filepath.Join(lab.Home(), "new.yaml")},
		"--force": {"init", "-f", cluster.File, "--name", "x", "--vip", "none", "--pool", "none"},
	} {
		if result := cluster.Furrow(2, args...); !strings.Contains(result.Stderr, mention) {
			t.Errorf("furrow %v does not mention %s: %s", args, mention, result.Stderr)
		}
	}
	if plan := fmt.Sprint(cluster.Report(0, "plan", "-f", cluster.File).Changes); !strings.Contains(plan, "create image default/talos-v1-12-1-metal-") {
		t.Errorf("the plan has no import: %s", plan)
	}
	blocked := func(c *operator.Cluster, code string, mentions ...string) {
		t.Helper()
		c.ExpectFinding(c.Up().End(4), code, mentions...)
	}

	lab.AddFault("right-missing=create/virtualmachineimages")
	blocked(cluster, "HarvesterUnauthorized", "create virtualmachineimages")
	existing := initialized(t, lab, "existing", "--image", "talos-v1-12-1")
	existing.Report(0, "plan", "-f", existing.File)
	lab.ClearFault("right-missing")

	static := initialized(t, lab, "static", "--addressing", "static", "--first-address", "10.40.0.21/24")
	if plan := fmt.Sprint(static.Report(0, "plan", "-f", static.File).Changes); !strings.Contains(plan, "create image default/talos-v1-12-1-nocloud-") {
		t.Errorf("the plan imports no nocloud image: %s", plan)
	}
	static.Edit("providerConfig.harvester.imageName: default/image-5rs6d")
	blocked(static, "ImageNotBootable", "nocloud-amd64.qcow2")

	cluster.Edit("network.addressing: managed-dhcp")
	blocked(cluster, "ManagedDHCPUnusable", "not enabled")
	lab.EnableManagedDHCP("10.40.0.229", "10.40.0.240", "10.40.0.230")
	blocked(cluster, "ManagedDHCPUnusable", "10.40.0.240, a load balancer address")
	cluster.Edit("network.vip: 10.40.0.231")
	blocked(cluster, "ManagedDHCPUnusable", "the VIP")
	if images := importedImages(lab); len(images) > 0 {
		t.Errorf("plans and blocked runs imported %v", images)
	}

	unknown := initialized(t, lab, "unknown", "--addressing", "dhcp")
	unknown.Edit("talos.schematic: " + strings.Repeat("ab", 32))
	blocked(unknown, "ImageImportFailed", "404", "talos.schematic")
}

// TestInitImportAndManagedDHCP builds the cluster that `init` describes, on a network where only
// Harvester serves DHCP, and is killed as it asks for the image.
func TestInitImportAndManagedDHCP(t *testing.T) {
	lab := labtest.Start(t, labtest.Options{Faults: []string{"hold-reply=create/virtualmachineimages", "image-import-stalled"}})
	lab.EnableManagedDHCP("10.40.0.50", "10.40.0.59")
	cluster := initialized(t, lab, "fresh")
	run := cluster.Up()
	lab.AwaitEvent(time.Minute, "reply-held", "virtualmachineimages/")
	run.Kill()
	lab.ClearFault("hold-reply")

	run = cluster.Up()
	labtest.Eventually(t, time.Minute, func() error {
		if !strings.Contains(run.Stderr(), "to import (37%)") {
			return fmt.Errorf("no progress is shown: %s", run.Stderr())
		}
		return nil
	})
	lab.ClearFault("image-import-stalled")
	if address := run.Ready().Node(cluster.ControlPlane(0)).Address; !strings.HasPrefix(address, "10.40.0.5") {
		t.Errorf("the node is at %s, outside the managed pool", address)
	}
	if shown := run.BlockersShown(); len(shown) > 0 {
		t.Errorf("a healthy run showed the blockers %v", shown)
	}

	cluster.Furrow(0, "destroy", cluster.Name, "--yes")
	second := initialized(t, lab, "second")
	if plan := fmt.Sprint(second.Report(0, "plan", "-f", second.File).Changes); strings.Contains(plan, "create image") {
		t.Errorf("another cluster would import again: %s", plan)
	}
	if images := importedImages(lab); len(images) != 1 {
		t.Errorf("imported %v, want one image", images)
	}
}
