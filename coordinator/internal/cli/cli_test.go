package cli

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"filippo.io/age"
	"github.com/spf13/cobra"

	"github.com/furrow-dev/furrow/coordinator/internal/pki"
	"github.com/furrow-dev/furrow/coordinator/internal/record"
	"github.com/furrow-dev/furrow/coordinator/internal/spec"
	"github.com/furrow-dev/furrow/coordinator/internal/statedir"
	"github.com/furrow-dev/furrow/coordinator/internal/talos"
	"github.com/furrow-dev/furrow/coordinator/internal/workstation"
)

const example = "../../../manifests/examples/ha.yaml"

// operator runs commands with a home of its own, which has no Harvester kubeconfig: nothing is contacted.
type operator struct {
	t    *testing.T
	home string
}

func newOperator(t *testing.T) operator {
	o := operator{t: t, home: t.TempDir()}
	t.Setenv("HOME", o.home)
	t.Setenv("FURROW_HOME", "")
	return o
}

// run checks the exit code, and that standard error says mention. It returns standard output.
func (o operator) run(code int, mention string, args ...string) string {
	o.t.Helper()
	var out, errOut strings.Builder
	got := Run(o.t.Context(), args, Streams{In: strings.NewReader(""), Out: &out, Err: &errOut})
	if got != code || !strings.Contains(errOut.String(), mention) {
		o.t.Errorf("furrow %v: exit code %d, want %d and %q in:\n%s", args, got, code, mention, &errOut)
	}
	return out.String()
}

func (o operator) write(name, contents string) string {
	o.t.Helper()
	path := filepath.Join(o.home, name)
	if err := os.WriteFile(path, []byte(contents), 0o600); err != nil {
		o.t.Fatal(err)
	}
	return path
}

// edited writes the example with replacements, given as old and new in turn.
func (o operator) edited(replacements ...string) string {
	o.t.Helper()
	contents, err := os.ReadFile(example)
	if err != nil {
		o.t.Fatal(err)
	}
	return o.write("cluster.yaml", strings.NewReplacer(replacements...).Replace(string(contents)))
}

// stored puts a record of the example in a state directory.
func (o operator) stored(root statedir.Root) workstation.Cluster {
	o.t.Helper()
	check := func(err error) {
		if err != nil {
			o.t.Fatal(err)
		}
	}
	file, err := spec.Load(example)
	check(err)
	c := workstation.Cluster{Record: record.New(file.Spec)}
	c.Record.Revision, c.Record.Configuring = 1, true
	c.Secrets.Talos, err = talos.NewSecrets(file.Spec.Talos.Version)
	check(err)
	c.Secrets.Authority, err = pki.NewAuthority(c.Record.UID)
	check(err)
	c.Dir, err = root.Cluster("demo")
	check(err)
	lock, err := c.Dir.Lock("test")
	check(err)
	check(c.Dir.Store().Put(o.t.Context(), c.Record, c.Secrets))
	check(lock.Release())
	return c
}

func TestBadInputCreatesNothing(t *testing.T) {
	o := newOperator(t)
	bad := o.edited("memoryMB: 8192", "memoryMB: 8GB", "topology:", "topolgy:")
	for _, command := range []string{"validate", "plan", "up"} {
		o.run(exitBadInput, bad+":16: ", command, "-f", bad)
		o.run(exitBadInput, "topology", command, "-f", bad)
		o.run(exitBadInput, "-f FILE", command)
		o.run(exitBadInput, "absent.yaml", command, "-f", "absent.yaml")
	}
	var printed struct{ Problems []spec.Problem }
	if err := json.Unmarshal([]byte(o.run(exitBadInput, "", "validate", "-f", bad, "-o", "json")), &printed); err != nil || len(printed.Problems) != 3 {
		t.Errorf("problems = %v, %v; want three", printed.Problems, err)
	}
	o.run(exitBadInput, "kubeconfigPath", "up", "-f", example)
	o.run(exitBadInput, "negative", "up", "-f", example, "--timeout", "-1s")
	o.run(exitBadInput, "text or json", "status", "demo", "-o", "yaml")
	o.run(exitBadInput, "one cluster name", "status")
	o.run(exitBadInput, "not a cluster name", "destroy", "../..", "--yes")
	o.run(exitBadInput, "Did you mean", "staus")
	o.run(exitBadInput, "subcommand", "state")
	o.run(exitBadInput, "furrow init", "bootstrap", "harvester", "-i")
	o.run(exitBadInput, "not a registry", "images", "push", "https://")
	for _, command := range []string{"status", "kubeconfig", "talosconfig", "destroy"} {
		o.run(exitNotFound, "furrow up -f FILE", command, "demo")
	}
	if _, err := os.Stat(filepath.Join(o.home, ".furrow")); err == nil {
		t.Error("a state directory was made")
	}
}

func TestValidatePrintsAFileThatResolvesToItself(t *testing.T) {
	o := newOperator(t)
	resolved := o.run(exitDone, "", "validate", "-f", example, "-o", "json")
	if again := o.run(exitDone, "", "validate", "-f", o.write("resolved.yaml", resolved), "-o", "json"); again != resolved || !strings.Contains(again, `"memoryMB": 8192`) {
		t.Errorf("first:\n%s\nthen:\n%s", resolved, again)
	}
}

func TestStoredCluster(t *testing.T) {
	o := newOperator(t)
	cluster := o.stored(statedir.Root(filepath.Join(o.home, ".furrow")))
	kubeconfig := o.write("harvester", `{"apiVersion": "v1", "kind": "Config", "current-context": "c",
		"contexts": [{"name": "c", "context": {"cluster": "c", "user": "c"}}],
		"clusters": [{"name": "c", "cluster": {"server": "https://127.0.0.1:1"}}], "users": [{"name": "c", "user": {"token": "t"}}]}`)
	const path = "~/.butler/harvester-kubeconfig"

	if out := o.run(exitDone, "", "kubeconfig", "demo"); !strings.Contains(out, "https://10.40.0.231:6443") {
		t.Errorf("kubeconfig:\n%s", out)
	}
	if out := o.run(exitDone, "", cobra.ShellCompRequestCmd, "node", "replace", ""); !strings.HasPrefix(out, "demo\n") {
		t.Errorf("the shell is offered:\n%s", out)
	}
	o.run(exitNotFound, "has an address yet", "talosconfig", "demo")
	o.run(exitNotFound, "It holds: demo.", "status", "dmeo")
	o.run(exitBadInput, "network.podCIDR: cannot go from 10.244.0.0/16 to 10.245.0.0/16",
		"up", "-f", o.edited(path, kubeconfig, "10.244.", "10.245."))

	lock, err := cluster.Dir.Lock("up")
	if err != nil {
		t.Fatal(err)
	}
	o.run(exitBlocked, "`furrow up` (pid ", "up", "-f", o.edited(path, kubeconfig))
	o.run(exitBlocked, "already working", "destroy", "demo", "--yes")
	if err := lock.Release(); err != nil {
		t.Fatal(err)
	}

	t.Run("export and import", func(t *testing.T) { exportAndImport(t, operator{t, o.home}, cluster) })
}

func exportAndImport(t *testing.T, o operator, cluster workstation.Cluster) {
	key, keyErr := age.GenerateX25519Identity()
	other, otherErr := age.GenerateX25519Identity()
	if keyErr != nil || otherErr != nil {
		t.Fatal(keyErr, otherErr)
	}
	export, keyFile, there := filepath.Join(o.home, "demo.age"), o.write("key", key.String()), filepath.Join(o.home, "there")
	o.run(exitBadInput, "--passphrase-file", "state", "export", "demo", "-f", export)
	o.run(exitDone, "", "state", "export", "demo", "-f", export, "-r", key.Recipient().String())
	o.run(exitBadInput, "left as it is", "state", "export", "demo", "-f", export, "-r", key.Recipient().String())
	encrypted, err := os.ReadFile(export)
	if err != nil || strings.Contains(string(encrypted), cluster.Record.UID) {
		t.Fatalf("the export is unreadable or in the clear: %v", err)
	}

	o.run(exitBadInput, "decrypt", "state", "import", export, "-i", o.write("other", other.String()), "--state-dir", there)
	o.run(exitBadInput, "nothing was imported", "state", "import", o.write("cut", string(encrypted[:len(encrypted)-9])), "-i", keyFile, "--state-dir", there)
	o.run(exitDone, "", "state", "import", export, "-i", keyFile, "--state-dir", there)
	imported, err := workstation.Load(t.Context(), statedir.Root(there), "demo")
	if err != nil || imported.Record.UID != cluster.Record.UID || string(imported.Secrets.Talos) != string(cluster.Secrets.Talos) {
		t.Fatalf("imported %+v, %v", imported.Record, err)
	}

	imported.Record.Revision++
	if err := imported.Dir.Store().Save(t.Context(), imported.Record); err != nil {
		t.Fatal(err)
	}
	o.run(exitBadInput, "a later record", "state", "import", export, "-i", keyFile, "--state-dir", there)
	imported.Record.UID = "another"
	if err := imported.Dir.Store().Put(t.Context(), imported.Record, imported.Secrets); err != nil {
		t.Fatal(err)
	}
	o.run(exitBadInput, "another cluster", "state", "import", export, "-i", keyFile, "--state-dir", there)
}

func TestEveryCommandHasAnExampleAndIsInTheManual(t *testing.T) {
	manual, err := os.ReadFile("../../../docs/commands.md")
	if err != nil {
		t.Fatal(err)
	}
	var check func(*cobra.Command)
	check = func(command *cobra.Command) {
		for _, inner := range command.Commands() {
			check(inner)
		}
		if !strings.Contains(command.Example, command.CommandPath()) {
			t.Errorf("%s lacks an example", command.CommandPath())
		}
		name := strings.TrimPrefix(command.CommandPath(), "furrow ")
		if strings.HasPrefix(name, "completion ") {
			name = "completion SHELL"
		}
		if command.HasParent() && !strings.Contains(string(manual), "`"+name) {
			t.Errorf("%s lacks a row in docs/commands.md", name)
		}
	}
	check(new(app).rootCommand())
}
