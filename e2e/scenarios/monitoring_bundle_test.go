//go:build e2e

package scenarios

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/furrow-dev/furrow/e2e/internal/labtest"
	"github.com/furrow-dev/furrow/e2e/internal/operator"
)

// bundleExplains saves a bundle, which must have the logs and no secret, and explains it without the
// state directory. The exit code and the findings must be those of `furrow status`.
func bundleExplains(t *testing.T, cluster *operator.Cluster, exitCode int, logs ...string) {
	dir := t.TempDir()
	path := filepath.Join(dir, "bundle.tar.gz")
	live := cluster.Report(exitCode, "status", cluster.Name)
	cluster.Furrow(0, "bundle", cluster.Name, "-f", path)

	elsewhere := cluster.For(t)
	elsewhere.StateDir = t.TempDir()
	if diff := cmp.Diff(live.Findings, elsewhere.Report(exitCode, "explain", path).Findings); diff != "" {
		t.Errorf("findings (-status +explain):\n%s", diff)
	}

	member := func(names ...string) string {
		text, err := exec.CommandContext(t.Context(), "tar", append([]string{"-xzOf", path}, names...)...).Output()
		if err != nil || len(text) == 0 {
			t.Errorf("the bundle lacks %v: %v", names, err)
		}
		return string(text)
	}
	t.Log(member("furrow-bundle/manifest.json"))
	for _, log := range append(logs, "workstation.log") {
		member("furrow-bundle/logs/" + log)
	}
	everything := member()
	for i, secret := range realSecrets(t, cluster) {
		if strings.Contains(everything, secret) {
			t.Errorf("the bundle holds secret %d", i)
		}
	}
	if strings.Contains(member("furrow-bundle/state.json", "furrow-bundle/logs/workstation.log"), "[redacted]") {
		t.Error("a secret reached Furrow's own state or log, and only the last guard caught it")
	}
}

// realSecrets takes them from where they are used: the node's config, and Harvester's kubeconfig.
func realSecrets(t *testing.T, cluster *operator.Cluster) (secrets []string) {
	harvester, err := os.ReadFile(cluster.Lab.HarvesterKubeconfig())
	if err != nil {
		t.Fatal(err)
	}
	config := cluster.Lab.MustRun(labtest.Workstation, "talosctl", "--talosconfig", cluster.Credentials("talosconfig"),
		"get", "machineconfig", "-o", "jsonpath={.spec}")
	for _, match := range regexp.MustCompile(`(?i)(?:key|key-data|token|secret)"?: "?([\w.:+/=-]{20,})`).FindAllStringSubmatch(config+string(harvester), -1) {
		secrets = append(secrets, match[1])
	}
	if len(secrets) < 9 {
		t.Fatalf("found only %d secrets to search for", len(secrets))
	}
	return secrets
}
