//go:build e2e

package scenarios

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/furrow-dev/furrow/e2e/internal/labtest"
)

// TestPivotBack takes ownership from a living cluster and from a dead one.
func TestPivotBack(t *testing.T) {
	lab := labtest.Start(t, labtest.Options{})
	cluster := lean(t, lab, "cluster.controlPlane.replicas: 1", "cluster.workers: null")
	cluster.Up().Ready()
	owner := func() string {
		return lab.Harvester("get", "lease", "furrow-"+cluster.Name, "-o", `jsonpath={.metadata.annotations.furrow\.dev/owner}`)
	}
	cluster.Furrow(2, "pivot", cluster.Name)

	// The workstation's copy of the record lacks this change.
	patchResource(t, cluster, `{"spec": {"healing": {"after": "7m"}}}`)
	cluster.Kubectl("wait", "furrowcluster/"+cluster.Name, "-n", "furrow-system", "--for", "jsonpath={.record.spec.healing.after}")
	cluster.Furrow(0, "pivot", cluster.Name, "--back")
	state := cluster.Start("status", cluster.Name, "--snapshot").Wait().Stdout
	if owner() != "workstation" || !strings.Contains(state, `"7m`) {
		t.Fatalf("the owner is the %s, or it lacks the cluster's last change", owner())
	}
	if said := cluster.Furrow(0, "pivot", cluster.Name, "--back").Stdout; !strings.Contains(said, "already") {
		t.Errorf("a second time it said: %s", said)
	}
	cluster.Up().Ready()

	lab.PowerOff(cluster.ControlPlane(0))
	if said := cluster.Furrow(0, "pivot", cluster.Name, "--back").Stderr; owner() != "workstation" || !strings.Contains(said, "copy of the record stands") {
		t.Fatalf("with the cluster dead the owner is the %s, and it said: %s", owner(), said)
	}
	lab.PowerOn(cluster.ControlPlane(0))
	cluster.Up().Ready()
	if owner() != "cluster" {
		t.Errorf("after up the owner is the %s", owner())
	}
}

// firstRelease is the commit of the release that wrote record format 1.
const firstRelease = "357e973"

// buildRelease builds an earlier commit, unless FURROW_RELEASED names a directory with its binaries.
func buildRelease(t *testing.T, commit string) (furrow string) {
	t.Helper()
	if dir := os.Getenv("FURROW_RELEASED"); dir != "" {
		return filepath.Join(dir, "furrow")
	}
	dir := t.TempDir()
	build := exec.CommandContext(t.Context(), "sh", "-c", `git archive "$1" | tar -xC "$2" && make -C "$2" build VERSION="$1"`, "sh", commit, dir)
	build.Dir = labtest.Root(t)
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("build commit %s, which needs the whole history: %v\n%s", commit, err, output)
	}
	return filepath.Join(dir, "bin", "furrow")
}

// TestUpgradeFurrow runs `up` on a cluster that the first release built.
func TestUpgradeFurrow(t *testing.T) {
	released := buildRelease(t, firstRelease)
	lab := labtest.Start(t, labtest.Options{})
	cluster := lean(t, lab, "addons.platform: null", "addons.storage.type: longhorn")
	lab.MustRun(labtest.Workstation, released, "up", "-f", cluster.File)
	boots, releases := nodeInfo(t, cluster, "bootID"), cluster.Helm("list", "-A", "-o", "json")
	ownImages := func() []string {
		return strings.Fields(cluster.Kubectl("get", "pods", "-A", "-l", "app.kubernetes.io/name in (furrow, furrow-agent)", "-o", "jsonpath={..spec.containers[*].image}"))
	}
	before := strings.Join(ownImages(), " ")
	if report := cluster.Status(); report.Phase != "Ready" {
		t.Errorf("the new status reads the old coordinator as %s", report.Phase)
	}
	if changes := cluster.Report(0, "plan", "-f", cluster.File).Changes; len(changes) != 1 || changes[0].Action != "upgrade" {
		t.Errorf("plan = %+v, want only the coordinator's upgrade", changes)
	}

	rollOut(t, cluster)
	after := ownImages()
	for _, image := range after {
		if strings.Contains(before, image) || len(after) != 7 {
			t.Errorf("of %d pods, one still runs %s", len(after), image)
		}
	}
	if strings.Join(nodeInfo(t, cluster, "bootID"), "") != strings.Join(boots, "") || cluster.Helm("list", "-A", "-o", "json") != releases {
		t.Error("the upgrade rebooted a node, or changed or added an addon")
	}
	if result := lab.Run(labtest.Workstation, released, "up", "-f", cluster.File); result.ExitCode != 2 || !strings.Contains(result.Stderr, "newer Furrow") {
		t.Errorf("the old release ended with %d: %s", result.ExitCode, result.Stderr)
	}
	replaceNode(t, cluster, cluster.Worker(0))
	report := cluster.Status()
	if len(report.Blockers()) > 0 {
		t.Errorf("blockers: %+v", report.Blockers())
	}
}
