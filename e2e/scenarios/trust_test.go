//go:build e2e

package scenarios

import (
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/furrow-dev/furrow/e2e/internal/labtest"
	"github.com/furrow-dev/furrow/e2e/internal/operator"
)

// TestTrust does the whole job with Butler's command and the minimal role, and then looks for the
// run's secrets where they must not be, and loses the state directory.
func TestTrust(t *testing.T) {
	lab := labtest.Start(t, labtest.Options{})
	cluster := operator.New(t, lab, operator.Guide(t, "single-node"))
	lab.MustRun(labtest.Workstation, "cp", lab.HarvesterKubeconfig(), lab.HarvesterKubeconfig()+".admin")
	token := issueToken(t, lab)
	if denied := lab.Run(labtest.Workstation, "kubectl", "--kubeconfig", lab.HarvesterKubeconfig(), "get", "nodes"); denied.ExitCode == 0 {
		t.Fatal("the role can list Harvester's hosts, so it is not the one in force")
	}

	built := cluster.Furrow(0, "bootstrap", "harvester", "--config", cluster.File, "--no-tui", "--skip-cleanup")
	butler := filepath.Join(lab.Home(), ".butler", cluster.Name)
	lab.MustRun(labtest.Workstation, "kubectl", "--kubeconfig", butler+"-kubeconfig", "get", "node", cluster.ControlPlane(0))
	lab.MustRun(labtest.Workstation, "talosctl", "--talosconfig", butler+"-talosconfig", "version")

	t.Run("files are private", func(t *testing.T) { filesArePrivate(t, lab, butler) })
	t.Run("no secret is shown", func(t *testing.T) { noSecretIsShown(t, cluster.For(t), token, built) })
	t.Run("a revoked token is replaced", func(t *testing.T) { tokenIsReplaced(t, cluster.For(t)) })
	t.Run("the state directory is lost", func(t *testing.T) { stateIsLost(t, cluster.For(t)) })
}

// issueToken makes the minimal role's account anew, which revokes its earlier tokens, and puts a token
// of it in the workstation's kubeconfig.
func issueToken(t *testing.T, lab *labtest.Lab) string {
	admin := func(args ...string) string {
		return lab.MustRun(labtest.Workstation, append([]string{"kubectl", "--kubeconfig", lab.HarvesterKubeconfig() + ".admin"}, args...)...)
	}
	admin("delete", "serviceaccount", "furrow", "--ignore-not-found")
	admin("apply", "-f", filepath.Join(labtest.Root(t), "manifests", "harvester", "role.yaml"))
	token := admin("create", "token", "furrow", "--duration", "2h")
	lab.Harvester("config", "set-credentials", "local", "--token", token)
	return token
}

func tokenIsReplaced(t *testing.T, cluster *operator.Cluster) {
	lab := cluster.Lab
	lab.MustRun(labtest.Workstation, "cp", lab.HarvesterKubeconfig(), lab.HarvesterKubeconfig()+".old")
	issueToken(t, lab)
	// The API server remembers a token for some seconds, and open watches outlast it.
	labtest.Eventually(t, operator.Patience, func() error {
		if lab.Run(labtest.Workstation, "kubectl", "--kubeconfig", lab.HarvesterKubeconfig()+".old", "get", "vm").ExitCode == 0 {
			return errors.New("the old token still works")
		}
		return nil
	})
	lab.AddFault("watches-expired")
	cluster.AwaitFinding("HarvesterUnauthorized", "no longer accepts")

	cluster.Edit("providerConfig.harvester.kubeconfigPath: " + lab.HarvesterKubeconfig() + ".old")
	if refusal := cluster.Furrow(2, "up", "-f", cluster.File).Stderr; !strings.Contains(refusal, "does not work either") {
		t.Errorf("with a dead token in the file, up said: %s", refusal)
	}
	cluster.Edit("providerConfig.harvester.kubeconfigPath: " + lab.HarvesterKubeconfig())
	cluster.Up().Ready()
}

func filesArePrivate(t *testing.T, lab *labtest.Lab, butler string) {
	checked := 0
	for _, root := range []string{filepath.Join(lab.Home(), ".furrow", "clusters"), butler + "-kubeconfig", butler + "-talosconfig"} {
		err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
			if err != nil {
				return err
			}
			info, err := entry.Info()
			if checked++; err == nil && info.Mode().Perm()&0o077 != 0 {
				t.Errorf("%s has mode %s", path, info.Mode())
			}
			return err
		})
		if err != nil {
			t.Error(err)
		}
	}
	t.Logf("%d files and directories checked", checked)
}

// runSecrets lists a piece of each of the run's keys and tokens, in each form that it could leak in.
func runSecrets(t *testing.T, cluster *operator.Cluster, stored, token string) []string {
	var secrets struct {
		Talos     []byte
		Authority struct{ Key []byte }
		GossipKey []byte
	}
	if err := json.Unmarshal([]byte(stored), &secrets); err != nil {
		t.Fatal(err)
	}
	pieces := []string{token[len(token)-40:], base64.StdEncoding.EncodeToString(secrets.GossipKey)}
	addKeys := func(text []byte) {
		for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
			if strings.Contains(block.Type, "PRIVATE") {
				lines := strings.Split(string(pem.EncodeToMemory(block)), "\n")
				pieces = append(pieces, lines[1][24:], base64.StdEncoding.EncodeToString(pem.EncodeToMemory(block))[80:120])
			}
		}
	}
	addKeys(secrets.Authority.Key)
	for _, match := range regexp.MustCompile(`(?m)^\s*(key|secret|\w*token|\w*encryptionsecret): (\S+)$`).FindAllStringSubmatch(string(secrets.Talos), -1) {
		if decoded, _ := base64.StdEncoding.DecodeString(match[2]); match[1] == "key" {
			addKeys(decoded)
		} else {
			pieces = append(pieces, match[2])
		}
	}

	var config struct{ Spec string }
	var machine struct {
		Machine struct{ Files []struct{ Content string } }
	}
	if err := yaml.Unmarshal([]byte(cluster.Talosctl("get", "machineconfig", "v1alpha1", "-o", "yaml")), &config); err != nil {
		t.Fatal(err)
	}
	if err := yaml.Unmarshal([]byte(config.Spec), &machine); err != nil || len(machine.Machine.Files) == 0 {
		t.Fatalf("read the agent's files from the machine config: %v", err)
	}
	for _, file := range machine.Machine.Files {
		addKeys([]byte(file.Content))
	}
	return pieces
}

func noSecretIsShown(t *testing.T, cluster *operator.Cluster, token string, built labtest.Result) {
	lab := cluster.Lab
	stored := cluster.Kubectl("get", "secret", "-n", "furrow-system", "furrow-secrets", "-o", `go-template={{index .data "secrets.json" | base64decode}}`)
	pieces := runSecrets(t, cluster, stored, token)
	found := func(text string) (count int) {
		for _, piece := range pieces {
			if strings.Contains(text, piece) {
				count++
			}
		}
		return count
	}
	if inConfig := found(cluster.Talosctl("get", "machineconfig", "v1alpha1", "-o", "yaml")); len(pieces) < 20 || inConfig < 8 {
		t.Fatalf("the search finds only %d of its %d pieces in the machine config, so it proves nothing", inConfig, len(pieces))
	}

	bundle, base := filepath.Join(lab.Home(), "bundle.tar.gz"), strings.TrimSuffix(cluster.Status().MetricsURL, "/metrics")
	cluster.Furrow(0, "bundle", cluster.Name, "-f", bundle)
	log, err := os.ReadFile(filepath.Join(lab.Home(), ".furrow", "clusters", cluster.Name, "furrow.log"))
	if err != nil {
		t.Fatal(err)
	}
	get := func(path string) string {
		return lab.MustRun(labtest.Workstation, "curl", "--fail", "--silent", "--noproxy", "*", base+path)
	}
	for place, text := range map[string]string{
		"the output of up":      built.Stdout + built.Stderr,
		"the workstation's log": string(log),
		"the coordinator's log": cluster.Kubectl("logs", "-n", "furrow-system", "daemonset/furrow"),
		"the agent's log":       cluster.Kubectl("logs", "-n", "kube-system", "furrow-agent-"+cluster.ControlPlane(0)),
		"the Snapshot":          cluster.Furrow(0, "status", cluster.Name, "--snapshot").Stdout,
		"the plan":              cluster.Furrow(0, "plan", "-f", cluster.File, "-o", "json").Stdout,
		"the metrics":           get("/metrics"),
		"the status page":       get("/"),
		"the bundle":            lab.MustRun(labtest.Workstation, "tar", "-xzOf", bundle),
		"Kubernetes objects":    cluster.Kubectl("get", "pods,daemonsets,configmaps,events,furrowclusters", "-A", "-o", "yaml"),
		"Harvester's objects":   lab.Run(labtest.Workstation, "sh", "-c", "kubectl --kubeconfig ~/.butler/harvester-kubeconfig get vm,lease -o yaml").Stdout,
	} {
		if count := found(text); count > 0 || text == "" {
			t.Errorf("%s: %d bytes, holding %d pieces of secrets", place, len(text), count)
		}
	}
	t.Logf("searched for %d pieces of secrets", len(pieces))
}

func stateIsLost(t *testing.T, cluster *operator.Cluster) {
	home := cluster.Lab.Home()
	kubeconfig, export, passphrase := cluster.Credentials("kubeconfig"), filepath.Join(home, "export.age"), filepath.Join(home, "passphrase")
	if err := os.WriteFile(passphrase, []byte("correct horse\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	cluster.Furrow(0, "state", "export", cluster.Name, "-f", export, "--passphrase-file", passphrase)
	if err := os.RemoveAll(filepath.Join(home, ".furrow")); err != nil {
		t.Fatal(err)
	}

	written := len(writes(cluster.Lab))
	cluster.ExpectFinding(cluster.Up().End(4), "ForeignResource", "no new secrets were kept", "furrow state import")
	cluster.Furrow(3, "kubeconfig", cluster.Name)

	cluster.Furrow(0, "state", "import", "--kubeconfig", kubeconfig)
	cluster.Up().Ready()
	if more := writes(cluster.Lab)[written:]; len(more) > 0 {
		t.Errorf("losing and recovering the state wrote %v", more)
	}

	cluster.StateDir = filepath.Join(home, "elsewhere")
	cluster.Furrow(0, "state", "import", export, "--passphrase-file", passphrase)
	if report := cluster.Status(); report.Phase != "Ready" || !report.Acting {
		t.Errorf("from the imported state, status = %+v", report)
	}
	cluster.Furrow(0, "destroy", cluster.Name, "--yes")
	if left := cluster.Lab.Harvester("get", "vm,pvc,lease", "-o", "name"); left != "" {
		t.Errorf("destroy left %s", left)
	}
}
