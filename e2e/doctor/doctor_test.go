package doctor_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	gocmp "github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"golang.org/x/sync/errgroup"
	"sigs.k8s.io/yaml"

	"github.com/furrow-dev/furrow/e2e/internal/labtest"
)

// suite is one file of testdata.
type suite struct {
	// Anchors holds YAML anchors and nothing else.
	Anchors []any
	// Healthy is the twin of every case: the objects before the case's change. Target is the same for the
	// target of a move.
	Healthy, Target objects
	Cases           []testCase
}

type testCase struct {
	Name           string
	Change, Target objects
	// Kubelet maps a path to what a kubelet answers there.
	Kubelet map[string]string
	Args    []string
	As      string
	// Want and Recent list "severity Code subject". Says lists fragments of the report.
	Want, Recent, Says []string
	// Refused is why the fix of the first finding must be refused.
	Refused string
	// Fix lists the writes that the fix of the first finding must make.
	Fix []struct {
		Write string
		// Leaves is a fragment of the object as the write leaves it.
		Leaves string
		// Then is how the cluster's controllers answer it.
		Then objects
	}
}

// rig is what the tests share.
type rig struct {
	tools
	source, target *server
	// harvester is a healthy, idle Harvester, on top of which the suites named harvester-* are built.
	harvester objects
	began     time.Time
}

// TestDoctor shares two API servers. One becomes a management cluster, and the other is first the target of
// its move and then a Harvester. Each gains its APIs in stages, which shows that an absent one is no fault.
func TestDoctor(t *testing.T) {
	r := &rig{tools: findTools(t), began: time.Now()}
	t.Setenv("GOGC", "400") // the API servers spend much of their time collecting otherwise
	var starts errgroup.Group
	for _, s := range []**server{&r.source, &r.target} {
		starts.Go(func() (err error) {
			*s, err = startServer(t, r.tools)
			return err
		})
	}
	check(t, starts.Wait())
	r.harvester = r.load(t, "harvester").Healthy
	t.Run("plain Kubernetes", func(t *testing.T) { r.wantKinds(t) })
	t.Run("every code has a case", r.testCoverage)

	for _, s := range []*server{r.source, r.target} {
		s.install(t, upstreamCRDs(t, r.crds, "cluster-api/*_clusters", "cluster-api/*_machines", "cluster-api/*_providers"))
	}
	r.runSuites(t, "move")

	other := *r
	other.source, other.target = r.target, nil
	var both sync.WaitGroup
	both.Go(func() { t.Run("management", r.testManagement) })
	both.Go(func() { t.Run("Harvester", other.testHarvester) })
	both.Wait()
}

func (r *rig) testManagement(t *testing.T) {
	r.source.become(t, nil)
	r.source.install(t, append(upstreamCRDs(t, r.crds, "cluster-api/*_clusterclasses", "cluster-api/*_kubevirtmachines",
		"cluster-api/*_coreproviders", "cluster-api/*_infrastructureproviders", "addons/*_helmreleases"),
		schemaless("Kustomization kustomizations kustomize.toolkit.fluxcd.io/v1"), schemaless("GitRepository gitrepositories source.toolkit.fluxcd.io/v1")))
	t.Run("empty", func(t *testing.T) { r.wantKinds(t, "Cluster API", "Flux") })
	r.runSuites(t, "pivot")

	r.source.install(t, append(upstreamCRDs(t, r.crds, "butler/*_tenant*", "butler/*_datastores", "butler/*_machinerequests",
		"butler/*_addondefinitions", "butler/*_providerconfigs", "butler/*_networkpools", "addons/*_ipaddresspools"),
		schemaless("Certificate certificates cert-manager.io/v1")))
	r.runSuites(t, "tenants")
	t.Run("bad input", r.testBadInput)
	t.Run("unreachable", r.testUnreachable)
}

func (r *rig) testHarvester(t *testing.T) {
	r.source.install(t, append(upstreamCRDs(t, r.crds, "harvester/harvesterhci.io_*", "harvester/longhorn.io_*", "harvester/kubevirt.io_*",
		"harvester/*_cdi*", "harvester/k8s.cni*", "harvester/*.cattle.io_*"),
		schemaless("KubeVirt kubevirts kubevirt.io/v1"), schemaless("VirtualMachineBackup virtualmachinebackups harvesterhci.io/v1beta1"),
		schemaless("ScheduleVMBackup schedulevmbackups harvesterhci.io/v1beta1"),
		schemaless("VirtualMachineNetworkConfig virtualmachinenetworkconfigs network.harvesterhci.io/v1alpha1")))
	r.runSuites(t, "harvester-*")
	t.Run("text", r.testText)
	t.Run("rights", r.testRights)
	t.Run("fix", r.testFix)
	t.Run("watch", r.testWatch)
	t.Run("500 VMs", r.testScale)
}

// load reads a file of testdata, in which AGO_10m stands for a time.
func (r *rig) load(t *testing.T, name string) suite {
	t.Helper()
	data, err := os.ReadFile(filepath.Join("testdata", name+".yaml"))
	check(t, err)
	text := regexp.MustCompile(`AGO_\w+`).ReplaceAllStringFunc(string(data), func(word string) string {
		age, err := time.ParseDuration(strings.TrimPrefix(word, "AGO_"))
		check(t, err)
		return `"` + r.began.Add(-age).UTC().Format(time.RFC3339) + `"`
	})
	// In two steps, since strict YAML refuses a key that overrides a merged one.
	data, err = yaml.YAMLToJSON([]byte(text))
	check(t, err)
	var s suite
	decoder := json.NewDecoder(strings.NewReader(string(data)))
	decoder.DisallowUnknownFields()
	check(t, decoder.Decode(&s))
	if strings.HasPrefix(name, "harvester-") {
		s.Healthy = r.harvester.with(s.Healthy)
	}
	return s
}

func suiteNames(t *testing.T, pattern string) []string {
	files, err := filepath.Glob(filepath.Join("testdata", pattern+".yaml"))
	if err != nil || len(files) == 0 {
		t.Fatalf("no suite matches %s (error: %v)", pattern, err)
	}
	for i, file := range files {
		files[i] = strings.TrimSuffix(filepath.Base(file), ".yaml")
	}
	return files
}

func (r *rig) runSuites(t *testing.T, pattern string) {
	for _, name := range suiteNames(t, pattern) {
		s := r.load(t, name)
		t.Run(name, func(t *testing.T) {
			for _, c := range append([]testCase{{Name: "healthy twin"}}, s.Cases...) {
				t.Run(c.Name, func(t *testing.T) { r.runCase(t, s, c) })
			}
		})
	}
}

func (r *rig) runCase(t *testing.T, s suite, c testCase) {
	r.source.become(t, s.Healthy.with(c.Change))
	r.source.mu.Lock()
	r.source.kubelet = c.Kubelet
	r.source.mu.Unlock()
	args := append([]string{"--kubeconfig", r.source.kubeconfig(t, cmp.Or(c.As, admin))}, c.Args...)
	if s.Target != nil {
		r.target.become(t, s.Target.with(c.Target))
		args = append(args, "--move-target", r.target.kubeconfig(t, admin))
	}
	if c.As != "" {
		// New rights reach the API server's authorizer through a cache.
		labtest.Eventually(t, patience, func() error {
			if got := r.examine(t, args...); len(got.Findings) == 0 {
				return fmt.Errorf("%s sees nothing: %s", c.As, got.raw)
			}
			return nil
		})
	}
	got := r.examine(t, args...)
	wantSet(t, "findings", c.Want, names(got.Findings))
	wantSet(t, "too recent", c.Recent, names(got.TooRecent))
	wantText(t, got.raw, c.Says...)
	if c.As == "" && !slices.Contains(c.Args, "--before-upgrade") && len(got.NotChecked) > 0 {
		t.Errorf("with every right, these were not checked: %v", got.NotChecked)
	}
	wantSet(t, "writes of an examination", nil, r.source.written())
	if t.Failed() {
		t.Fatal(got.raw)
	}
	if c.Refused != "" || c.Fix != nil {
		r.runFix(t, c, append(args, "--yes", "--fix", strings.Fields(slices.Concat(c.Want, c.Recent)[0])[1]))
	}
}

type reported struct {
	Code, Severity, Subject, Summary, Remedy string
	Evidence                                 []struct{ Source, Fact string }
}

type report struct {
	Cluster             string
	Kinds               []string
	Findings, TooRecent []reported
	NotChecked          []struct{ Check, Reason string }
	raw                 string
	cpu                 time.Duration
}

func names(findings []reported) []string {
	var all []string
	for _, f := range findings {
		all = append(all, fmt.Sprintf("%s %s %s", f.Severity, f.Code, f.Subject))
	}
	return all
}

// command has an empty environment, so the doctor has no home, no state and no other cluster.
func (r *rig) command(t *testing.T, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), r.furrow, append([]string{"doctor"}, args...)...)
	cmd.Env, cmd.Stdout, cmd.Stderr = []string{}, new(output), new(output)
	return cmd
}

func resultOf(cmd *exec.Cmd) labtest.Result {
	return labtest.Result{Stdout: fmt.Sprint(cmd.Stdout), Stderr: fmt.Sprint(cmd.Stderr), ExitCode: cmd.ProcessState.ExitCode()}
}

func (r *rig) run(t *testing.T, args ...string) labtest.Result {
	cmd := r.command(t, args...)
	_ = cmd.Run() // the exit code says all
	return resultOf(cmd)
}

// examine also checks what holds of every report: each finding is whole, and the exit code is 4 exactly
// when there is a blocker.
func (r *rig) examine(t *testing.T, args ...string) report {
	t.Helper()
	cmd := r.command(t, append([]string{"-o", "json"}, args...)...)
	_ = cmd.Run() // the exit code says all
	result := resultOf(cmd)
	got := report{raw: result.Stdout, cpu: cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()}
	if err := json.Unmarshal([]byte(result.Stdout), &got); err != nil {
		t.Fatalf("%v: %+v", err, result)
	}
	wantExit := 0
	for _, f := range got.Findings {
		if f.Severity == "blocker" {
			wantExit = 4
		}
		if f.Subject == "" || f.Summary == "" || f.Remedy == "" || len(f.Evidence) == 0 || strings.Contains(result.Stdout, "%!") {
			t.Errorf("a finding is incomplete: %+v", f)
		}
	}
	wantResult(t, result, wantExit)
	return got
}

func (r *rig) wantKinds(t *testing.T, kinds ...string) {
	got := r.examine(t, "--kubeconfig", r.source.kubeconfig(t, admin))
	wantSet(t, "kinds", kinds, got.Kinds)
	if len(got.Findings)+len(got.NotChecked) > 0 {
		t.Errorf("an empty cluster gave %s", got.raw)
	}
}

func wantSet(t *testing.T, what string, want, got []string) {
	t.Helper()
	if diff := gocmp.Diff(want, got, cmpopts.EquateEmpty(), cmpopts.SortSlices(strings.Compare)); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func wantText(t *testing.T, text string, fragments ...string) {
	t.Helper()
	for _, fragment := range fragments {
		if !strings.Contains(text, fragment) {
			t.Errorf("missing %q in:\n%s", fragment, text)
		}
	}
}

func wantResult(t *testing.T, result labtest.Result, exitCode int, fragments ...string) {
	t.Helper()
	if result.ExitCode != exitCode {
		t.Errorf("exit code %d, want %d:\n%s%s", result.ExitCode, exitCode, result.Stdout, result.Stderr)
	}
	wantText(t, result.Stdout+result.Stderr, fragments...)
}

// testCoverage goes by the runbook, which the product's own tests hold to its list of codes.
func (r *rig) testCoverage(t *testing.T) {
	var covered []string
	for _, name := range suiteNames(t, "*") {
		for _, c := range r.load(t, name).Cases {
			covered = append(covered, c.Want...)
		}
	}
	runbook, err := os.ReadFile(filepath.Join(labtest.Root(t), "docs", "runbook-doctor.md"))
	check(t, err)
	for _, heading := range regexp.MustCompile(`(?m)^## (\w+)$`).FindAllStringSubmatch(string(runbook), -1) {
		code := heading[1]
		if code != "ClusterUnreachable" && !slices.ContainsFunc(covered, func(want string) bool { return strings.Fields(want)[1] == code }) {
			t.Errorf("no case expects %s", code)
		}
	}
}
