//go:build e2e

package scenarios

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/furrow-dev/furrow/e2e/internal/labtest"
	"github.com/furrow-dev/furrow/e2e/internal/operator"
)

const (
	helloFromRepository = "{name: hello, repository: 'https://charts.lab.internal', dependsOn: [settings], "
	helloOthers         = "{name: second, chart: hello, namespace: hello, repository: 'oci://oci.lab.internal/charts', version: 1.0.0, valuesFile: values.yaml}, " +
		"{name: local, path: chart, values: {word: local}, dependsOn: [second]}"
)

// TestOwnAddons installs Flux and a user's addons from every kind of source on a node with little else. It changes
// them once the cluster runs itself, and then hands them to Flux.
func TestOwnAddons(t *testing.T) {
	cluster := operator.New(t, labtest.Start(t, labtest.Options{}), operator.Example(t, "single-node"),
		"addons.storage.type: none", "addons.loadBalancer.type: none", "addons.console: null", "cluster.controlPlane.extraDisks: null",
		"addons.overrides.cilium.version: 1.19.3", "diagnosis.holdOffs.FluxNotSynced: 5s",
		"addons.gitOps: {type: flux, url: 'https://git.lab.internal/fleet', path: cluster, username: flux, passwordFile: token}",
		"addons.charts: ["+helloFromRepository+"version: 1.0.0}, "+helloOthers+"]",
		"addons.manifests: [{name: settings, namespace: shop, path: settings.yaml}, {name: gateways, "+
			"url: 'https://github.com/kubernetes-sigs/gateway-api/releases/download/v1.4.1/experimental-install.yaml'}, "+
			"{name: inline, inline: [{apiVersion: v1, kind: ConfigMap, metadata: {name: inline}, data: {word: inline}}]}]")
	addonFile(t, cluster, "values.yaml", "message: from a file")
	addonFile(t, cluster, "chart/Chart.yaml", "{apiVersion: v2, name: local, version: 0.1.0}")
	addonFile(t, cluster, "chart/templates/map.yaml", "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: local}\ndata:\n  word: {{ .Values.word }}")
	addonFile(t, cluster, "settings.yaml", "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: settings}\ndata: {word: first}")
	report, synced := upWaitsForFlux(t, cluster)
	if report.Step("local").StartedAt.Before(report.Step("second").FinishedAt) {
		t.Errorf("local began before second had finished: %+v", report.Steps)
	}
	expectWords(t, cluster, "from a file", "local", "first", "inline", "from Git")
	expectMetrics(t, cluster, report.MetricsURL, `kind="addon",state="done",step="hello"} 1`)

	addonFile(t, cluster, "values.yaml", "message: from a changed file")
	addonFile(t, cluster, "settings.yaml", "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: settings}\ndata: {word: changed}")
	cluster.Edit("addons.overrides: null", "addons.charts: ["+helloFromRepository+"version: 1.1.0}, "+helloOthers+"]")
	if plan := cluster.Furrow(0, "plan", "-f", cluster.File).Stdout; !strings.Contains(plan, "from 1.19.3 to 1.19.4") {
		t.Errorf("plan said:\n%s", plan)
	}
	cluster.Up().Ready()
	expectWords(t, cluster, "from a changed file", "changed")
	for selector, tag := range map[string]string{"k8s-app=cilium": ":v1.19.4", "app.kubernetes.io/instance=hello": ":1.1.0"} {
		ready := cluster.Kubectl("get", "pods", "-A", "-l", selector, "-o", "jsonpath={range .items[*]}{.spec.containers[0].image}={.status.containerStatuses[0].ready} {end}")
		if !strings.Contains(ready, tag+"=true") {
			t.Errorf("up ended while the pods of %s were %s", selector, ready)
		}
	}
	t.Run("a downgrade is refused", func(t *testing.T) { downgradeIsRefused(t, cluster.For(t)) })
	t.Run("an upgrade that fails is named, and can be taken back", func(t *testing.T) { upgradeFails(t, cluster.For(t)) })
	t.Run("Flux adopts the releases, and Furrow leaves them alone", func(t *testing.T) { handToFlux(t, cluster.For(t), synced) })
}

func expectWords(t *testing.T, cluster *operator.Cluster, words ...string) {
	t.Helper()
	found := cluster.Kubectl("get", "configmaps", "-A", "-o", "jsonpath={range .items[*]}[{.data.word}{.data.message}]{end}")
	for _, word := range words {
		if !strings.Contains(found, "["+word+"]") {
			t.Errorf("no ConfigMap says %q: %s", word, found)
		}
	}
}

func downgradeIsRefused(t *testing.T, cluster *operator.Cluster) {
	cluster.Edit("addons.overrides.cilium.version: 1.19.3")
	defer cluster.Edit("addons.overrides: null")
	if said := cluster.Furrow(2, "up", "-f", cluster.File).Stderr; !strings.Contains(said, "no downgrade") {
		t.Errorf("up said:\n%s", said)
	}
}

func upgradeFails(t *testing.T, cluster *operator.Cluster) {
	cluster.Edit("addons.charts: [" + helloFromRepository + "version: 1.1.0, values: {image: {tag: missing}}}, " + helloOthers + "]")
	run := cluster.Up()
	cluster.AwaitFinding("ImagePullFailed", "hello:missing")
	if step := cluster.Status().Step("hello"); step.State == "done" {
		t.Error("the old pod was taken for the new one")
	}
	run.Signal(os.Interrupt)
	run.Wait()

	cluster.Edit("addons.charts: [" + helloFromRepository + "version: 1.1.0, values: {message: kept}}]")
	cluster.ExpectFinding(cluster.Up().Ready(), "AddonLeftInstalled", "helm -n hello uninstall second")
	if releases := helmReleases(t, cluster); !strings.HasPrefix(releases["second"], "deployed") || releases["hello"] != "deployed 4" {
		t.Errorf("releases are %v", releases)
	}
	cluster.Helm("-n", "hello", "uninstall", "second")
	labtest.Eventually(t, operator.Patience, func() error {
		if pods := strings.Fields(cluster.Kubectl("-n", "hello", "get", "pods", "-o", "name")); len(pods) != 1 {
			return fmt.Errorf("the pods are %v, want only that of the present revision", pods)
		}
		return nil
	})
	cluster.Helm("-n", "local", "uninstall", "local")
	cluster.Await("the warnings to clear", func(r operator.Report) bool {
		_, found := r.Finding("AddonLeftInstalled")
		return !found
	})
}

// addonFile writes a file beside the cluster file, and returns its path.
func addonFile(t *testing.T, cluster *operator.Cluster, name, contents string) string {
	t.Helper()
	path := filepath.Join(filepath.Dir(cluster.File), name)
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(contents), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}
