//go:build e2e

package scenarios

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/furrow-dev/furrow/e2e/internal/labtest"
	"github.com/furrow-dev/furrow/e2e/internal/operator"
)

// upWaitsForFlux builds a cluster whose repository refuses the first token. It also returns the directory that Flux syncs.
func upWaitsForFlux(t *testing.T, cluster *operator.Cluster) (operator.Report, string) {
	t.Helper()
	addonFile(t, cluster, "../git/fleet/credentials", "flux:right")
	file := addonFile(t, cluster, "../git/fleet/main/cluster/word.yaml",
		"{apiVersion: v1, kind: ConfigMap, metadata: {name: git, namespace: default}, data: {word: from Git}}")
	addonFile(t, cluster, "token", "wrong\n")
	run := cluster.Up()
	cluster.AwaitFinding("FluxNotSynced", "GitRepository flux-system/flux-system", "GitOperationFailed")
	run.Signal(os.Interrupt)
	run.Wait()

	addonFile(t, cluster, "token", "right\n")
	return cluster.Up().Ready(), filepath.Dir(file)
}

// handToFlux expects the chart hello to have the message "kept".
func handToFlux(t *testing.T, cluster *operator.Cluster, synced string) {
	adoptExport(t, cluster, synced)
	v := runVerify(t, cluster, 0, "--only", "addon")
	v.expect(t, "addon/flux", "passed", "5 workloads ready")
	for _, name := range []string{"hello", "cilium"} {
		v.expect(t, "addon/"+name, "passed")
	}
	before := helmReleases(t, cluster)

	cluster.Edit("addons.charts: [" + helloFromRepository + "version: 1.1.0, values: {message: ignored}}]")
	cluster.ExpectFinding(cluster.Up().Ready(), "ManagedByFlux", "HelmRelease flux-system/hello")
	expectWords(t, cluster, "kept")
	if after := helmReleases(t, cluster); !maps.Equal(before, after) {
		t.Errorf("the releases went from %v to %v", before, after)
	}
}

// adoptExport puts the cluster's export in the directory that Flux syncs. Flux must take every release as it
// is, and keep them all when the files go again.
func adoptExport(t *testing.T, cluster *operator.Cluster, synced string) {
	t.Helper()
	state := func() map[string]string {
		all := map[string]string{"pods": cluster.Kubectl("get", "pods", "-A", "-o", "jsonpath={.items[*].metadata.uid}")}
		for line := range strings.Lines(cluster.Helm("list", "-A", "--all", "--no-headers")) {
			f := strings.Fields(line)
			all[f[1]+"/"+f[0]] = strings.Join(f[len(f)-3:], " ") + cluster.Helm("get", "values", f[0], "-n", f[1], "-o", "json")
		}
		return all
	}
	before, revisions := state(), helmReleases(t, cluster)
	dir, secrets := filepath.Join(filepath.Dir(cluster.File), "export"), filepath.Join(filepath.Dir(cluster.File), "secrets.yaml")
	cluster.Furrow(0, "gitops", "export", cluster.Name, "--dir", dir, "--secrets", secrets, "--secret-values", "hello")
	cluster.Kubectl("apply", "--server-side", "-f", secrets)

	pushed := filepath.Join(synced, "addons")
	push := func(from, to string) {
		revision := func() string {
			return cluster.Kubectl("-n", "flux-system", "get", "kustomization", "flux-system", "-o", "jsonpath={.status.lastAppliedRevision}")
		}
		last := revision()
		if err := os.Rename(from, to); err != nil {
			t.Fatal(err)
		}
		cluster.Kubectl("-n", "flux-system", "annotate", "--overwrite", "gitrepository/flux-system", "reconcile.fluxcd.io/requestedAt="+time.Now().String())
		labtest.Eventually(t, 2*time.Minute, func() error {
			if revision() == last {
				return fmt.Errorf("the revision that Flux has applied is still %s", last)
			}
			return nil
		})
	}
	push(dir, pushed)
	cluster.Kubectl("-n", "flux-system", "wait", "helmrelease", "--all", "--for=condition=Ready", "--timeout=2m")
	for name, revision := range helmReleases(t, cluster) {
		if revision == revisions[name] {
			t.Errorf("Flux has not adopted %s, which is still %s", name, revision)
		}
	}
	push(pushed, dir)
	if kept := strings.Fields(cluster.Kubectl("-n", "flux-system", "get", "helmreleases", "-o", "name")); len(kept) != len(revisions) {
		t.Errorf("after their files were removed the HelmReleases are %v, want one for each of %v", kept, revisions)
	}
	if after := state(); !maps.Equal(before, after) {
		t.Errorf("adoption changed a chart, a value or a pod:\nbefore %v\nafter  %v", before, after)
	}
}
