// Package capi_test runs furrow pivot capi between two real API servers.
package capi_test

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/furrow-dev/furrow/e2e/internal/capirig"
)

type rig struct{ *capirig.Rig }

func TestPivot(t *testing.T) {
	r := rig{capirig.Start(t)}
	t.Run("bad input", r.testBadInput)
	t.Run("every namespace", r.testEveryNamespace)
	t.Run("checks", r.testChecks)
	t.Run("abort", r.testAbort)
	t.Run("resume", r.testResume)
}

func at(fate capirig.Fate, matches func(capirig.Write) bool) capirig.Trap {
	return func(_ int, w capirig.Write) capirig.Fate {
		if matches(w) {
			return fate
		}
		return capirig.Pass
	}
}

func creating(resource string) func(capirig.Write) bool {
	return func(w capirig.Write) bool {
		return w.Method == http.MethodPost && strings.HasSuffix(w.Path, "/"+resource)
	}
}

func wantText(t *testing.T, got capirig.Outcome, exitCode int, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if got.ExitCode != exitCode || !strings.Contains(got.Stdout+got.Stderr, part) {
			t.Errorf("want exit code %d and %q, got %d:\n%s%s", exitCode, part, got.ExitCode, got.Stderr, got.Stdout)
		}
	}
}

func wantNoWrites(t *testing.T, got capirig.Outcome) {
	t.Helper()
	if len(got.Writes) > 0 {
		t.Errorf("got writes %v, want none", got.Writes)
	}
}

// deadKubeconfig names a server that fails every request.
func deadKubeconfig(t *testing.T) string {
	dead := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) }))
	t.Cleanup(dead.Close)
	path := filepath.Join(t.TempDir(), "dead")
	if err := os.WriteFile(path, capirig.KubeconfigFor(dead.URL), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func (r rig) testBadInput(t *testing.T) {
	wantText(t, r.Pivot(nil, "--to", ""), 2, "name both clusters")
	wantText(t, r.Pivot(nil, "--to", "missing"), 2, "no such file")
	wantText(t, r.Pivot(nil, "--to", os.DevNull), 2, "no current context")
	wantText(t, r.Pivot(nil, "--to", r.Source.Kubeconfig), 2, "the same cluster")
	wantText(t, r.Pivot(nil), 3, "no Cluster to move")
	wantText(t, r.Pivot(nil, "--abort"), 3, "no move to abort")
	r.Pivot(nil, "--to", deadKubeconfig(t)).Want(t, 4, "NotStarted", "ClusterUnreachable target")
}

func (r rig) testEveryNamespace(t *testing.T) {
	before := r.Populate("all")
	dry := r.Pivot(nil, "--dry-run", "-o", "text")
	wantText(t, dry, 0, "16 objects would move", "  Secret all/kv-ca", "ProviderInventoryMissing infrastructure-kubevirt", "Nothing was changed")
	wantNoWrites(t, dry)

	r.TargetIdle.Store(true)
	r.Pivot(nil, "--timeout", "0").Want(t, 4, "Committed", "TargetNotReconciling Cluster all/kv", "TargetNotReconciling Cluster all/os")
	r.TargetIdle.Store(false)
	refused := r.Pivot(nil, "--abort")
	refused.Want(t, 4, "Committed", "MoveCommitted journal")
	wantNoWrites(t, refused)

	r.TakeOver("all", "kv")
	r.TakeOver("all", "os")
	r.Source.Patch("Cluster all/kv", "spec: {paused: false}")
	wantText(t, r.Pivot(nil), 0, `"phase": "Done"`, `"code": "SourceUnpaused"`)
	r.WantMoved(t, "all", before)
	if team := r.Target.Get("Namespace /all").GetLabels()["team"]; team != "a" {
		t.Errorf("the namespace's label is %q on the target, want a", team)
	}
	again := r.Pivot(nil)
	again.Want(t, 0, "Done")
	wantNoWrites(t, again)
	wantText(t, r.Pivot(nil, "--from", r.Target.Kubeconfig, "--to", r.Source.Kubeconfig), 4, "NameClash", "what an earlier move left")
}

func (r rig) testChecks(t *testing.T) {
	const unlabel, crd = "metadata: {labels: null}", "CustomResourceDefinition /openstackmachines.infrastructure.cluster.x-k8s.io"
	r.Populate("bad")
	r.Source.Patch("Secret bad/harvester", unlabel)
	r.Source.Patch("Secret bad/clouds", unlabel)
	r.Source.Patch(crd, unlabel)
	r.Source.Patch("Cluster bad/os", "spec: {paused: true}")
	r.Source.Patch("Machine bad/os-0", "status: {nodeRef: null, phase: Provisioning}", "status")
	r.Source.Patch("KubevirtCluster bad/kv", "spec: {infraClusterSecretRef: null}")
	r.Source.Apply(`
- {kind: Secret, metadata: {name: shared, namespace: bad, ownerReferences: [{kind: Cluster, name: kv}, {kind: Secret, name: unrelated}]}}
- {kind: Secret, metadata: {name: kv-talosconfig, namespace: bad}}
- {kind: Secret, metadata: {name: capo-variables, namespace: providers}}
- {kind: Provider, metadata: {name: bootstrap-talos, namespace: providers}, providerName: talos, type: BootstrapProvider, version: v0.6.0}`)
	r.Target.Apply(`
- {kind: Namespace, metadata: {name: bad}}
- {kind: Secret, metadata: {name: kv-ca, namespace: bad}, stringData: {tls.key: hush-other}}
- {kind: OpenStackCluster, metadata: {name: os, namespace: bad}, spec: {identityRef: {name: clouds, cloudName: openstack}}}`)
	r.Target.Patch("Provider providers/cluster-api", "version: v1.12.0")
	r.Target.Patch("Deployment providers/capk", "status: {availableReplicas: 0}", "status")
	defer func() {
		r.Source.Patch(crd, `metadata: {labels: {clusterctl.cluster.x-k8s.io: ""}}`)
		r.Source.Delete("Provider providers/bootstrap-talos")
		r.Target.Patch("Provider providers/cluster-api", "version: v1.13.2")
		r.Target.Patch("Deployment providers/capk", "status: {availableReplicas: 1}", "status")
	}()

	got := r.Pivot(nil, "-n", "bad")
	got.Want(t, 4, "NotStarted",
		"ProviderMissing bootstrap-talos", "ProviderTooOld cluster-api", "ProviderNotReady infrastructure-kubevirt",
		"CredentialsLeftBehind Secret bad/harvester", "CredentialsLeftBehind Secret bad/clouds", "ObjectLeftBehind Secret bad/shared",
		"DiscoveryLabelMissing openstackmachines.infrastructure.cluster.x-k8s.io", "ClusterPaused Cluster bad/os", "NotSettled Machine bad/os-0",
		"RunsOnSource KubevirtCluster bad/kv", "NameClash Secret bad/kv-ca", "NameClash OpenStackCluster bad/os")
	wantNoWrites(t, got)
	wantText(t, got, 4, "kubectl label secret clouds -n bad clusterctl.cluster.x-k8s.io/move=", "data.tls.key differs")
	want := []string{"ObjectLeftBehind Secret bad/kv-talosconfig", "ObjectLeftBehind Secret providers/capo-variables", "ProviderInventoryMissing infrastructure-kubevirt"}
	if warnings := got.Findings("warning"); !slices.Equal(warnings, want) {
		t.Errorf("got warnings %q, want %q", warnings, want)
	}
}

func (r rig) testAbort(t *testing.T) {
	before := r.Populate("back")
	// The target's own, equal Secret is used, and must outlast the abort even if a copy has come to own it.
	r.Target.Apply("[{kind: Namespace, metadata: {name: back}}, {kind: Secret, metadata: {name: clouds, namespace: back}, stringData: {clouds.yaml: hush-clouds}}]")
	theirs := r.Target.Objects("back")
	r.Pivot(at(capirig.KillBefore, capirig.Write.IsCommit), "-n", "back")
	r.Target.Apply("[{kind: Secret, metadata: {name: clouds, namespace: back, ownerReferences: [{kind: Cluster, name: os}]}, stringData: {clouds.yaml: hush-clouds}}]")

	r.Target.Patch("Cluster back/kv", "spec: {paused: false}")
	r.Pivot(nil, "-n", "back", "--abort").Want(t, 4, "Copying", "CopyUnpaused Cluster back/kv")
	r.Target.Patch("Cluster back/kv", "spec: {paused: true}")

	r.Pivot(nil, "-n", "back", "--abort", "--to", deadKubeconfig(t)).Want(t, 4, "Aborted", "CopyNotRemoved target")
	capirig.WantSame(t, "the source", before, r.Source.Objects("back"))

	// A provider that keeps its finalizer in place, and does not say that it is paused, must never see a deletion.
	stubborn := func(_ int, w capirig.Write) capirig.Fate {
		if w.Method == http.MethodDelete && strings.Contains(w.Path, "/openstackmachines/") {
			r.Target.Patch("OpenStackMachine back/os-0", "metadata: {finalizers: [openstackmachine.infrastructure.cluster.x-k8s.io]}")
		}
		return capirig.Pass
	}
	r.Pivot(stubborn, "-n", "back", "--abort").Want(t, 4, "Aborted", "CopyNotRemoved OpenStackMachine back/os-0")
	r.Pivot(nil, "-n", "back", "--abort").Want(t, 0, "Aborted")
	capirig.WantSame(t, "the target", theirs, r.Target.Objects("back"))
}

func (r rig) testResume(t *testing.T) {
	before := r.Populate("again")
	r.Source.Patch("OpenStackCluster again/os", `metadata: {annotations: {clusterctl.cluster.x-k8s.io/block-move: ""}}`)
	r.Pivot(nil, "-n", "again", "--timeout", "0").Want(t, 4, "Copying", "MoveBlocked OpenStackCluster again/os")
	r.Source.Patch("OpenStackCluster again/os", "metadata: {annotations: null}")

	wantText(t, r.Pivot(at(capirig.Refuse, creating("kubevirtmachines")), "-n", "again"), 4, "CopyRefused", "KubevirtMachine again/kv-0", "webhook denied")

	// Something on the target changes a copy each time that it is made.
	meddle := func(_ int, w capirig.Write) capirig.Fate {
		if w.Side == "target" && w.Method == http.MethodPatch && strings.Contains(w.Path, "/kubevirtmachines/") {
			r.Target.Patch("KubevirtMachine again/kv-0", "spec: {providerID: null}")
		}
		return capirig.Pass
	}
	r.Pivot(meddle, "-n", "again").Want(t, 4, "Copying", "CopyDiffers KubevirtMachine again/kv-0")

	// Another run writes the journal just before the commit.
	const journal = "ConfigMap kube-system/furrow-pivot-capi.again"
	overtake := func(_ int, w capirig.Write) capirig.Fate {
		if w.IsCommit() {
			r.Source.Patch(journal, "metadata: {labels: {written: elsewhere}}")
		}
		return capirig.Pass
	}
	r.Pivot(overtake, "-n", "again").Want(t, 4, "Copying", "AnotherMove journal")

	if !r.Pivot(at(capirig.KillAfter, capirig.Write.IsCommit), "-n", "again").Killed {
		t.Error("the run did not reach its commit")
	}
	r.Pivot(nil, "-n", "again").Want(t, 0, "Done")
	r.WantMoved(t, "again", before)
}
