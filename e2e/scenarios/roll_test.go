//go:build e2e

package scenarios

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/furrow-dev/furrow/e2e/internal/labtest"
	"github.com/furrow-dev/furrow/e2e/internal/operator"
	"github.com/furrow-dev/furrow/e2e/internal/programs"
)

func leadingNode(t *testing.T, cluster *operator.Cluster) string {
	t.Helper()
	return eventualKubectl(t, cluster, "get", "lease", "furrow-leader", "-n", "furrow-system", "-o", "jsonpath={.spec.holderIdentity}")
}

// nodeInfo lists a field of each Node's nodeInfo, in the order of their names.
func nodeInfo(t *testing.T, cluster *operator.Cluster, field string) []string {
	t.Helper()
	return strings.Split(eventualKubectl(t, cluster, "get", "nodes", "-o", "jsonpath={range .items[*]}{.status.nodeInfo."+field+`}{"\n"}{end}`), "\n")
}

func expectEverywhere(t *testing.T, cluster *operator.Cluster, field, want string) {
	t.Helper()
	if got := nodeInfo(t, cluster, field); slices.ContainsFunc(got, func(value string) bool { return !strings.Contains(value, want) }) {
		t.Errorf("the nodes' %s is %q, want %s", field, got, want)
	}
	if marks := eventualKubectl(t, cluster, "get", "nodes", "-o", "jsonpath={..unschedulable} {..taints[*].key}"); strings.Contains(marks, "true") || strings.Contains(marks, "furrow.dev") {
		t.Errorf("a node is left cordoned or held: %s", marks)
	}
}

func rollOut(t *testing.T, cluster *operator.Cluster, settings ...string) {
	t.Helper()
	cluster.Edit(settings...)
	began, run := time.Now(), cluster.Up()
	if run.Ready(); len(run.BlockersShown()) > 0 {
		t.Errorf("rolling %v out showed %v", settings, run.BlockersShown())
	}
	t.Logf("%v took %s", settings, time.Since(began).Round(time.Second))
}

// pinnedPod keeps a node from being drained, for as long as its budget exists.
const pinnedPod = `
apiVersion: v1
kind: List
items:
  - apiVersion: v1
    kind: Pod
    metadata: {name: pinned, labels: {app: pinned}}
    spec: {nodeName: NODE, terminationGracePeriodSeconds: 1, containers: [{name: main, image: "registry.k8s.io/pause:3.10"}]}
  - apiVersion: policy/v1
    kind: PodDisruptionBudget
    metadata: {name: pinned}
    spec: {minAvailable: 1, selector: {matchLabels: {app: pinned}}}
`

// TestRollSurvivesItsLeader powers the leader's node off in the middle of a Talos upgrade.
func TestRollSurvivesItsLeader(t *testing.T) {
	lab := labtest.Start(t, labtest.Options{})
	cluster := lean(t, lab, "cluster.workers: null", "diagnosis.holdOffs.RollStopped: 100s")
	cluster.Up().Ready()
	second := cluster.ControlPlane(1)
	applyManifest(t, cluster, strings.ReplaceAll(pinnedPod, "NODE", second))
	cluster.Kubectl("wait", "pod/pinned", "--for", "condition=Ready", "--timeout", operator.Patience.String())
	checkWrites := keepWriting(t, cluster)

	patchResource(t, cluster, `{"spec": {"talos": {"version": "v1.12.6"}}}`)
	cluster.AwaitStep("upgrade/" + cluster.ControlPlane(0))
	cluster.AwaitFinding("RollStopped", "upgrade/"+second, "would violate")
	leader, boot := leadingNode(t, cluster), nodeInfo(t, cluster, "bootID")[1]
	renewals := func() string {
		return lab.Harvester("get", "lease", "furrow-"+cluster.Name, "-o", "jsonpath={.spec.acquireTime}")
	}
	acquired := renewals()
	off := time.Now()
	lab.PowerOff(leader)
	labtest.Eventually(t, operator.Patience, func() error {
		if renewals() == acquired {
			return fmt.Errorf("nobody has taken Harvester's Lease from %s", leader)
		}
		return nil
	})
	took := time.Since(off)
	if t.Logf("%s took over from %s after %s", leadingNode(t, cluster), leader, took.Round(time.Second)); took > 30*time.Second {
		t.Error("want it within 30 s")
	}

	// Now only the member that is down stands between the second node and its reboot.
	eventualKubectl(t, cluster, "delete", "pdb", "pinned", "--ignore-not-found")
	time.Sleep(15 * time.Second)
	report := cluster.Status()
	if waiting := report.Step("upgrade/" + second).WaitingFor; !strings.Contains(waiting, leader) || nodeInfo(t, cluster, "bootID")[1] != boot {
		t.Fatalf("with %s down, the next node waits for %q or has rebooted", leader, waiting)
	}
	lab.PowerOn(leader)
	cluster.Await("the roll to finish", func(r operator.Report) bool { return r.Phase == "Ready" })
	expectEverywhere(t, cluster, "osImage", "v1.12.6")
	expectOneEtcd(t, cluster, 3)
	checkWrites()
}

// TestUpgradeKubernetes goes up one minor release, between two that really run.
func TestUpgradeKubernetes(t *testing.T) {
	if _, err := programs.FindOlderKubernetes(); err != nil {
		t.Fatal(err)
	}
	lab := labtest.Start(t, labtest.Options{})
	cluster := lean(t, lab, "kubernetes.version: 1.33.4")
	cluster.Up().Ready()
	expectEverywhere(t, cluster, "kubeletVersion", "v1.33.4")
	cluster.Edit("kubernetes.version: 1.35.0")
	if said := cluster.Furrow(2, "up", "-f", cluster.File).Stderr; !strings.Contains(said, "go to 1.34 first") {
		t.Errorf("skipping a release: %s", said)
	}
	// Each control plane's static pods change twice, and a kubelet may take its whole resync period to show that.
	cluster.ExtraPatience = 6 * 90 * time.Second
	boots, checkWrites := nodeInfo(t, cluster, "bootID"), keepWriting(t, cluster)
	rollOut(t, cluster, "kubernetes.version: 1.34.3")
	checkWrites()
	expectEverywhere(t, cluster, "kubeletVersion", "v1.34.3")
	images := eventualKubectl(t, cluster, "get", "pods", "-n", "kube-system", "-o", "jsonpath={..spec.containers[*].image}")
	if strings.Contains(images, "1.33") || !strings.Contains(eventualKubectl(t, cluster, "get", "--raw", "/version"), "v1.34.3") {
		t.Errorf("the control plane runs %s", images)
	}
	if !slices.Equal(boots, nodeInfo(t, cluster, "bootID")) {
		t.Error("a node was rebooted for a change that needs none")
	}
}

// TestRollChanges takes one control plane and its workers through each other kind of roll.
func TestRollChanges(t *testing.T) {
	lab := labtest.Start(t, labtest.Options{})
	cluster := lean(t, lab, "cluster.controlPlane.replicas: 1", "talos.schematic: null")
	cluster.Up().Ready()
	first, worker := cluster.ControlPlane(0), cluster.Worker(0)
	onNode := func(node string, args ...string) string {
		return cluster.Talosctl(append([]string{"-n", cluster.Status().Node(node).Address}, args...)...)
	}

	boots := nodeInfo(t, cluster, "bootID")
	cluster.Edit("cluster.workers.cpu: 6", "cluster.workers.labels: {tier: gold}")
	if plan := fmt.Sprint(cluster.Report(0, "plan", "-f", cluster.File).Changes); !strings.Contains(plan, "{resize vm "+worker) || strings.Contains(plan, first) {
		t.Errorf("plan: %s", plan)
	}
	rollOut(t, cluster)
	cores := lab.Harvester("get", "vmi", worker, "-o", "jsonpath={.spec.domain.cpu.cores}")
	if tier := cluster.Kubectl("get", "node", worker, "-o", "jsonpath={.metadata.labels.tier}"); cores != "6" || tier != "gold" || nodeInfo(t, cluster, "bootID")[0] != boots[0] {
		t.Errorf("the worker has %s cores and the label %q, or the control plane was restarted", cores, tier)
	}

	boots = nodeInfo(t, cluster, "bootID")
	rollOut(t, cluster, "talos.patches: [{role: worker, patch: {machine: {env: {GREETING: hello}}}}]")
	if now := nodeInfo(t, cluster, "bootID"); now[0] != boots[0] || now[1] == boots[1] || !strings.Contains(onNode(worker, "get", "machineconfig", "-o", "yaml"), "GREETING") {
		t.Errorf("the boots were %v and are %v, want only the worker rebooted, into its patch", boots, now)
	}

	// The new Talos does not boot on the first node, so the worker is never touched.
	extensions, boots := onNode(worker, "get", "extensions", "-o", "jsonpath={.spec.metadata.name}"), nodeInfo(t, cluster, "bootID")
	lab.AddFault("upgrade-boot-fails=" + first)
	cluster.Edit("talos.version: v1.12.5")
	run := cluster.Up()
	stopped := cluster.Await("the restarted coordinator to say RollStopped", func(r operator.Report) bool {
		_, found := r.Finding("RollStopped")
		return found && r.Acting
	})
	cluster.ExpectFinding(stopped, "RollStopped", first, "comes back without the change")
	if run.Kill(); nodeInfo(t, cluster, "bootID")[1] != boots[1] {
		t.Error("the roll went on to the worker")
	}
	lab.ClearFault("upgrade-boot-fails=" + first)
	cluster.Edit("talos.version: v1.12.6")
	cluster.Up().Ready()
	if now := onNode(worker, "get", "extensions", "-o", "jsonpath={.spec.metadata.name}"); now != extensions {
		t.Errorf("the extensions were %q and are %q", extensions, now)
	}

	// A later worker boots the old image, and takes no work until it has the cluster's Talos.
	watch := lab.Start(labtest.Workstation, "kubectl", "--kubeconfig", cluster.Credentials("kubeconfig"), "get", "nodes", "--watch",
		"-o", `jsonpath={.metadata.name} {.status.nodeInfo.osImage} {.spec.taints[*].key}{"\n"}`)
	patchResource(t, cluster, `{"spec": {"cluster": {"workers": {"replicas": 2}}}}`)
	cluster.Await("the new worker", func(r operator.Report) bool { return r.Phase == "Ready" && r.Node(cluster.Worker(1)).Ready })
	old := slices.DeleteFunc(strings.Split(watch.Kill().Stdout, "\n"), func(line string) bool { return !strings.Contains(line, "v1.12.1") })
	if len(old) == 0 || slices.ContainsFunc(old, func(line string) bool { return !strings.Contains(line, "furrow.dev/upgrading") }) {
		t.Errorf("with the old Talos the Node was seen as %q, want it held each time", old)
	}
	expectEverywhere(t, cluster, "osImage", "v1.12.6")
}
