//go:build e2e

package scenarios

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/furrow-dev/furrow/e2e/internal/labtest"
	"github.com/furrow-dev/furrow/e2e/internal/operator"
	"github.com/furrow-dev/furrow/protocol"
	agentv1 "github.com/furrow-dev/furrow/protocol/furrow/agent/v1"
)

// obstacles pins a pod to NODE under a budget that allows no disruption, and puts a volume's only healthy
// replica there. The lab's Longhorn keeps no replicas, so the scenario brings their definition.
const (
	replicaDefinition = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: replicas.longhorn.io}
spec:
  group: longhorn.io
  scope: Namespaced
  names: {kind: Replica, plural: replicas}
  versions: [{name: v1beta2, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]
`
	obstacles = `
apiVersion: v1
kind: List
items:
  - apiVersion: v1
    kind: Pod
    metadata: {name: precious, labels: {app: precious}}
    spec: {nodeName: NODE, terminationGracePeriodSeconds: 1, containers: [{name: main, image: "registry.k8s.io/pause:3.10"}]}
  - apiVersion: policy/v1
    kind: PodDisruptionBudget
    metadata: {name: precious}
    spec: {minAvailable: 1, selector: {matchLabels: {app: precious}}}
  - apiVersion: longhorn.io/v1beta2
    kind: Replica
    metadata: {name: here, namespace: longhorn-system}
    spec: {volumeName: data, nodeID: NODE, healthyAt: "2026-01-01T00:00:00Z"}
  - apiVersion: longhorn.io/v1beta2
    kind: Replica
    metadata: {name: elsewhere, namespace: longhorn-system}
    spec: {volumeName: data, nodeID: OTHER, healthyAt: "2026-01-01T00:00:00Z", failedAt: "2026-01-02T00:00:00Z"}
`
)

// TestScale changes a cluster that manages itself: it removes a worker, and adds it again.
func TestScale(t *testing.T) {
	lab := labtest.Start(t, labtest.Options{})
	cluster := operator.New(t, lab, operator.Example(t, "ha"), "cluster.controlPlane.replicas: 1", "diagnosis.holdOffs.RemovalBlocked: 1s")
	cluster.Up().Ready()
	worker := cluster.Worker(1)
	vmUID := func() string {
		return lab.Harvester("get", "vm", worker, "--ignore-not-found", "-o", "jsonpath={.metadata.uid}")
	}
	patch := func(text string) {
		cluster.Kubectl("patch", "furrowcluster", cluster.Name, "-n", "furrow-system", "--type", "merge", "-p", text)
	}
	firstUID, disks, firstKey := vmUID(), lab.Harvester("get", "pvc", "-o", "name"), gossipKey(t, lab, cluster.Worker(0))

	patch(`{"spec": {"network": {"podCIDR": "10.245.0.0/16"}}}`)
	cluster.AwaitFinding("ChangeRefused", "network.podCIDR")
	patch(`{"spec": {"network": {"podCIDR": "10.244.0.0/16"}, "cluster": {"workers": {"replicas": 1}}}, "approvedRemovals": ["another"]}`)
	cluster.AwaitFinding("RemovalNotApproved", firstUID)
	cluster.Edit("cluster.workers.replicas: 1")
	if refusal := cluster.Furrow(2, "up", "-f", cluster.File).Stderr; !strings.Contains(refusal, firstUID) {
		t.Errorf("without --yes, up said: %s", refusal)
	}
	if cordoned := cluster.Kubectl("get", "node", worker, "-o", "jsonpath={.spec.unschedulable}"); cordoned != "" {
		t.Error("the worker was cordoned without an approval")
	}

	applyManifest(t, cluster, replicaDefinition)
	cluster.Kubectl("wait", "crd/replicas.longhorn.io", "--for", "condition=Established")
	applyManifest(t, cluster, strings.NewReplacer("NODE", worker, "OTHER", cluster.Worker(0)).Replace(obstacles))
	cluster.Kubectl("wait", "pod/precious", "--for", "condition=Ready", "--timeout", operator.Patience.String())
	run := cluster.Up("--yes")
	awaitBlocked := func(mention string) {
		report := cluster.Await("the removal to wait for "+mention, func(r operator.Report) bool {
			blocked, _ := r.Finding("RemovalBlocked")
			return strings.Contains(blocked.Text(), mention)
		})
		cluster.ExpectFinding(report, "RemovalBlocked", worker)
		if vmUID() != firstUID || cluster.Kubectl("get", "pod", "precious", "-o", "jsonpath={.metadata.deletionTimestamp}") != "" {
			t.Fatalf("the VM or its pod was deleted in spite of %s", mention)
		}
	}
	awaitBlocked("last healthy replica of Longhorn volume data")
	cluster.Kubectl("patch", "replicas.longhorn.io", "elsewhere", "-n", "longhorn-system", "--type", "merge", "-p", `{"spec": {"failedAt": ""}}`)
	awaitBlocked("would violate")
	cluster.Kubectl("delete", "pdb", "precious")
	if report := run.Ready(); len(report.Nodes) != 2 {
		t.Errorf("nodes = %+v, want two", report.Nodes)
	}

	kept := slices.DeleteFunc(strings.Split(disks, "\n"), func(disk string) bool { return strings.Contains(disk, worker) })
	if left := lab.Harvester("get", "pvc", "-o", "name"); left != strings.Join(kept, "\n") || vmUID() != "" ||
		strings.Contains(cluster.Kubectl("get", "nodes"), worker) {
		t.Errorf("the worker is not wholly gone, or more is; disks:\n%s", left)
	}
	if left := cluster.Kubectl("get", "nodes.longhorn.io,replicas.longhorn.io", "-n", "longhorn-system", "-o", "jsonpath={.items[*].metadata.name}"); left != cluster.Worker(0)+" elsewhere" {
		t.Errorf("Longhorn remembers %q, want only the other worker and its replica", left)
	}
	labtest.Eventually(t, operator.Patience, func() error {
		if gossipKey(t, lab, cluster.Worker(0)) == firstKey {
			return fmt.Errorf("the other worker still gossips with the key that %s knew", worker)
		}
		return nil
	})

	// No furrow runs on the workstation but the one that looks.
	patch(`{"spec": {"cluster": {"workers": {"replicas": 2}}, "network": {"loadBalancerPool": {"end": "10.40.0.252"}}}}`)
	cluster.Await("the new worker", func(r operator.Report) bool { return r.Phase == "Ready" && r.Node(worker).Ready })
	for _, disk := range strings.Split(lab.Harvester("get", "pvc", "-o", "name"), "\n") {
		if strings.Contains(disk, worker) && strings.Contains(disks, disk) {
			t.Errorf("the new worker's disk %s has the name of an old one", disk)
		}
	}
	if pool := cluster.Kubectl("get", "ipaddresspools", "-A", "-o", "jsonpath={..addresses}"); !strings.Contains(pool, "10.40.0.252") {
		t.Errorf("the pool is %s", pool)
	}
}

// gossipKey reads the key from the orders that a node's agent keeps.
func gossipKey(t *testing.T, lab *labtest.Lab, node string) string {
	t.Helper()
	var orders agentv1.Orders
	stored := lab.Run(node, "cat", "/proc/1/root"+protocol.StateDir+"/orders.pb")
	if err := proto.Unmarshal([]byte(stored.Stdout), &orders); err != nil || len(orders.GetGossip().GetKey()) == 0 {
		t.Fatalf("read the gossip key of %s: %v %s", node, err, stored.Stderr)
	}
	return string(orders.GetGossip().GetKey())
}

func applyManifest(t *testing.T, cluster *operator.Cluster, manifest string) {
	t.Helper()
	path := filepath.Join(cluster.Lab.Home(), "manifest.yaml")
	if err := os.WriteFile(path, []byte(manifest), 0o600); err != nil {
		t.Fatal(err)
	}
	cluster.Kubectl("apply", "-f", path)
}
