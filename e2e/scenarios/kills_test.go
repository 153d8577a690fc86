//go:build e2e

package scenarios

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/furrow-dev/furrow/e2e/internal/events"
	"github.com/furrow-dev/furrow/e2e/internal/labtest"
	"github.com/furrow-dev/furrow/e2e/internal/operator"
)

// leaseTransfer tells the hand-over from the Lease's renewals.
const leaseTransfer = `update/leases~"furrow.dev/owner":"cluster"`

func kubernetesWrites() []kubeWrite {
	const release = "sh.helm.release.v1.cilium."
	return []kubeWrite{
		{"a manifest's apply", "CREATE", "daemonsets", "kube-vip", ""},
		{"Helm's pending release", "CREATE", "secrets", release, ""},
		{"an object of a chart", "CREATE", "daemonsets", "cilium", ""},
		{"Helm's deployed release", "UPDATE", "secrets", release, `"status":"deployed"`},
		{"the storage label", "UPDATE", "nodes", "", "node.longhorn.io/create-default-disk"},
		{"the test volume's claim", "CREATE", "persistentvolumeclaims", "furrow-storage-test", ""},
		{"the secrets' copy", "CREATE", "secrets", "furrow-secrets", ""},
		{"the record's copy", "CREATE", "furrowclusters", "", ""},
		{"the standby's deployment", "CREATE", "daemonsets", "furrow", ""},
	}
}

// TestKills builds one cluster, with a SIGKILL just before and just after each kind of outside write.
func TestKills(t *testing.T) {
	lab := labtest.Start(t, labtest.Options{})
	cluster := operator.New(t, lab, operator.Guide(t, "single-node"), "cluster.name: often-killed")
	k := &killer{t: t, cluster: cluster, began: time.Now(), kinds: map[string]bool{}}
	exists := func(kind string) func() bool {
		return func() bool { return lab.Harvester("get", kind, "-o", "name") != "" }
	}
	logged := func(event string, times int) func() bool {
		return func() bool { return len(named(lab, event)) >= times }
	}

	k.aroundHarvester("the Lease's creation", "create/leases", exists("lease"))
	first := firstSecrets(t, cluster)
	k.aroundHarvester("a VM's creation", "create/virtualmachines", exists("vm"))
	k.aroundTalos("a machine config", "ApplyConfiguration", logged("config-applied", 1))
	k.aroundTalos("the bootstrap of etcd", "Bootstrap", logged("etcd-bootstrapped", 1))

	trap := setWriteTrap(t, cluster, lab.AwaitAddress(killPatience, cluster.ControlPlane(0)))
	k.aroundKubernetes(trap, kubernetesWrites())

	// The new owner rewrites the mirror list at once, so that trap is set first.
	lab.AddFault("talos-call-held=ApplyConfiguration")
	calls, replies := len(named(lab, "talos-call-held")), len(named(lab, "talos-reply-held"))
	k.aroundHarvester("the Lease's transfer", leaseTransfer, func() bool { return leaseOwner(cluster) == "cluster" })

	const rewrite = "the in-cluster coordinator's rewrite of the mirrors"
	k.coordinatorAt("talos-call-held", calls)
	k.expect(rewrite, "before", logged("config-applied", 2))
	lab.AddFault("talos-reply-held=ApplyConfiguration")
	lab.ClearFault("talos-call-held")
	k.coordinatorAt("talos-reply-held", replies)
	k.expect(rewrite, "after", logged("config-applied", 2))
	lab.ClearFault("talos-reply-held")

	// The workstation was killed before it heard of the hand-over: its record still calls it the owner.
	oldOwnerStandsBack(t, cluster)
	nothingLost(t, cluster, first)
	if !t.Failed() {
		t.Logf("survived %d kills, around %d kinds of write", k.kills, len(k.kinds))
	}
}

func leaseOwner(cluster *operator.Cluster) string {
	return cluster.Lab.Harvester("get", "lease", "furrow-"+cluster.Name, "-o", `jsonpath={.metadata.annotations.furrow\.dev/owner}`)
}

// firstSecrets returns the store as it is now, and has every later kubectl and helm use today's kubeconfig.
func firstSecrets(t *testing.T, cluster *operator.Cluster) []byte {
	cluster.Credentials("kubeconfig")
	store, err := os.ReadFile(filepath.Join(clusterDir(cluster), "record.db"))
	if err != nil {
		t.Fatal(err)
	}
	return store
}

// nothingLost checks a Ready single-node cluster for what a kill or a fault could have done to it.
func nothingLost(t *testing.T, cluster *operator.Cluster, firstStore []byte) {
	lab := cluster.Lab
	cluster.Await("a healthy node", func(r operator.Report) bool {
		return len(r.Blockers()) == 0 && r.Nodes[0].Ready && r.Nodes[0].HoldsVIP && r.Nodes[0].Agent.Connected
	})
	toolsAgree(t, cluster)
	oneBootstrap(t, cluster)

	created := slices.DeleteFunc(named(lab, "create"), func(e events.Event) bool {
		return !strings.HasPrefix(e.Subject, "virtualmachines/") || !strings.HasPrefix(e.Detail, "201") || strings.Contains(e.Detail, "dry-run")
	})
	objects := strings.Fields(lab.Harvester("get", "vm,pvc", "-o", "name"))
	if disks := named(lab, "disk-created"); len(created) != 1 || len(disks) != 2 || len(objects) != 3 {
		t.Errorf("made the VMs %v and the disks %v, and has %v; want one VM and two disks", created, disks, objects)
	}

	encoded := cluster.Kubectl("get", "secret", "furrow-secrets", "-n", "furrow-system", "-o", `jsonpath={.data.secrets\.json}`)
	if secrets, err := base64.StdEncoding.DecodeString(encoded); err != nil || len(secrets) == 0 || !bytes.Contains(firstStore, secrets) {
		t.Errorf("the cluster's secrets (%d bytes, %v) are not those that were first stored", len(secrets), err)
	}
	revisions := cluster.Kubectl("get", "secrets", "-A", "-l", "owner=helm", "-o", `jsonpath={range .items[*]}{.metadata.name} {.metadata.labels.status}{"\n"}{end}`)
	if strings.Contains(revisions, "pending") {
		t.Errorf("a Helm revision is left pending:\n%s", revisions)
	}
	labtest.Eventually(t, killPatience, func() error {
		if claims := cluster.Kubectl("get", "pvc", "-A", "-o", "name"); claims != "" {
			return fmt.Errorf("the test volume is left behind: %s", claims)
		}
		return nil
	})
}
