// Package capirig runs `furrow pivot capi` between two real API servers, and can stop it at any write.
package capirig

import (
	"bytes"
	"cmp"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/furrow-dev/furrow/e2e/internal/labtest"
	"github.com/furrow-dev/furrow/e2e/internal/programs"
)

var (
	//go:embed providers.yaml
	providers string
	//go:embed clusters.yaml
	clusters string
)

// Rig is two management clusters with the same providers.
type Rig struct {
	Source, Target *Server
	// TargetIdle keeps the target's controllers from giving objects a status.
	TargetIdle atomic.Bool

	t      testing.TB
	furrow string

	// mu admits one write at a time, with its consequences.
	mu      sync.Mutex
	trap    Trap
	process *os.Process
	writes  []Write
}

// Write is a request of furrow's that is no read.
type Write struct{ Side, Method, Path, Body string }

func (w Write) String() string { return fmt.Sprintf("%s %s on the %s", w.Method, w.Path, w.Side) }

// IsCommit is true for the write after which there is no way back.
func (w Write) IsCommit() bool { return strings.Contains(w.Body, `"phase":"Committed"`) }

// Fate is what becomes of a write.
type Fate int

// The fates.
const (
	Pass Fate = iota
	KillBefore
	KillAfter
	Refuse
)

// Trap decides on each write of a run, which it is given with its number from 0.
type Trap func(n int, w Write) Fate

// Start starts both servers. They hold upstream's CRDs if FURROW_LAB_CRDS, or its default, has them.
func Start(t testing.TB) *Rig {
	if testing.Short() {
		t.Skip("no API server is started with -short")
	}
	r := &Rig{t: t, furrow: filepath.Join(cmp.Or(os.Getenv("FURROW_BIN"), filepath.Join(labtest.Root(t), "bin")), "furrow")}
	apiServer, err := programs.Find("kube-apiserver")
	if _, missing := os.Stat(r.furrow); missing != nil {
		err = fmt.Errorf("run `make build`: %w", missing)
	}
	if err != nil && os.Getenv("CI") != "true" {
		t.Skip(err)
	}
	crds := labtest.CRDs(t)
	var starts errgroup.Group
	for name, server := range map[string]**Server{"source": &r.Source, "target": &r.Target} {
		starts.Go(func() (err error) {
			*server, err = startServer(t, name, apiServer, crds)
			return err
		})
	}
	if err := errors.Join(err, starts.Wait()); err != nil {
		t.Fatal(err)
	}
	for _, s := range []*Server{r.Source, r.Target} {
		s.awaitKinds()
		s.serve(r.around)
		s.Apply(providers)
	}
	return r
}

// Populate gives the source a KubeVirt and an OpenStack cluster in a new namespace, and returns its objects.
func (r *Rig) Populate(namespace string) map[string]*Object {
	r.Source.Apply(strings.ReplaceAll(clusters, ": NS", ": "+namespace))
	return r.Source.Objects(namespace)
}

func (r *Rig) around(s *Server, w Write, send func() *Object) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	fate := Pass
	if r.trap != nil {
		fate = r.trap(len(r.writes), w)
	}
	r.writes = append(r.writes, w)
	if fate == Pass || fate == KillAfter {
		r.react(s, w, send())
	}
	switch fate {
	case Refuse:
		return errors.New("admission webhook denied the request")
	case KillBefore, KillAfter:
		return r.process.Kill()
	}
	return nil
}

// Outcome is how a run ended.
type Outcome struct {
	labtest.Result
	Killed bool
	Writes []Write
	Report struct {
		Phase    string
		Objects  []struct{ Kind, Namespace, Name string }
		Findings []struct{ Code, Severity, Subject string }
	}
}

// Findings lists those of one severity, each as "Code subject".
func (o Outcome) Findings(severity string) (all []string) {
	for _, f := range o.Report.Findings {
		if f.Severity == severity {
			all = append(all, f.Code+" "+f.Subject)
		}
	}
	slices.Sort(all)
	return all
}

// Pivot runs the command from the source to the target, with JSON output unless the arguments say otherwise.
func (r *Rig) Pivot(trap Trap, args ...string) Outcome {
	r.t.Helper()
	var stdout, stderr bytes.Buffer
	home := r.t.TempDir()
	cmd := exec.CommandContext(r.t.Context(), r.furrow, slices.Concat(
		[]string{"pivot", "capi", "--from", r.Source.Kubeconfig, "--to", r.Target.Kubeconfig, "-o", "json", "--timeout", "20s"}, args)...)
	cmd.Stdout, cmd.Stderr, cmd.Dir, cmd.Env = &stdout, &stderr, home, []string{"HOME=" + home, "TMPDIR=" + home}
	r.mu.Lock()
	err := cmd.Start()
	r.trap, r.process, r.writes = trap, cmd.Process, nil
	r.mu.Unlock()
	if err != nil {
		r.t.Fatal(err)
	}
	_ = cmd.Wait() // the exit code tells
	r.mu.Lock()
	defer r.mu.Unlock()
	outcome := Outcome{
		Result: labtest.Result{Stdout: stdout.String(), Stderr: stderr.String(), ExitCode: cmd.ProcessState.ExitCode()},
		Killed: !cmd.ProcessState.Exited(), Writes: r.writes,
	}
	_ = json.Unmarshal(stdout.Bytes(), &outcome.Report) // it stays empty after a kill, or as text
	if files, _ := os.ReadDir(home); len(files) > 0 {
		r.t.Errorf("the move wrote to disk, where Secrets must never go: %v", files)
	}
	// The latter is the former in base64.
	if said := outcome.Stdout + outcome.Stderr; strings.Contains(said, "hush-") || strings.Contains(said, "aHVzaC") {
		r.t.Errorf("the output shows a Secret:\n%s", said)
	}
	return outcome
}
