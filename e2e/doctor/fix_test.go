package doctor_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"sigs.k8s.io/yaml"

	"github.com/furrow-dev/furrow/e2e/internal/labtest"
)

const patience = 2 * time.Minute

// runFix plays the cluster's controllers while the fix runs, or sees it refused.
func (r *rig) runFix(t *testing.T, c testCase, args []string) {
	state := t.TempDir()
	cmd := r.command(t, append(args, "--state-dir", state)...)
	check(t, cmd.Start())
	var want, altered []string
	for i, step := range c.Fix {
		method, id, _ := strings.Cut(step.Write, " ")
		at := r.source.locate(id)
		if method == http.MethodPost {
			want, r.source.stored[id] = append(want, method+" "+at.path(at.namespace)), nil
		} else {
			want, altered = append(want, method+" "+at.url()), append(altered, "name: "+at.object+"\n")
		}
		// Each write waits for the effect of the one before.
		awaitText(t, cmd.Stderr, "Waiting until", i+1)
		wantSet(t, "writes so far", want, r.source.written())
		left, err := r.source.do(http.MethodGet, at.url(), nil)
		if gone := errors.Is(err, errNotFound); gone != (method == http.MethodDelete) {
			t.Errorf("after %s, reading it gives %s (error: %v)", step.Write, left, err)
		}
		wantText(t, string(left), step.Leaves)
		check(t, r.source.react(step.Then))
	}
	_ = cmd.Wait() // the exit code says all
	wantSet(t, "writes", want, r.source.written())
	if c.Refused != "" {
		wantResult(t, resultOf(cmd), 4, "Refused: ", c.Refused)
	} else {
		wantResult(t, resultOf(cmd), 0, "The change has had its effect.")
	}
	if saved := backupIn(t, state); len(altered) == 0 && saved != "" {
		t.Errorf("nothing was altered, but this was saved:\n%s", saved)
	} else {
		wantText(t, saved, altered...)
	}
}

func awaitText(t *testing.T, stream any, fragment string, count int) {
	t.Helper()
	labtest.Eventually(t, patience, func() error {
		if text := fmt.Sprint(stream); strings.Count(text, fragment) < count {
			return fmt.Errorf("waiting for %q in:\n%s", fragment, text)
		}
		return nil
	})
}

// backupIn returns the one backup in a state directory, or "".
func backupIn(t *testing.T, state string) string {
	t.Helper()
	files, err := filepath.Glob(filepath.Join(state, "doctor", "*"))
	check(t, err)
	if len(files) == 0 {
		return ""
	}
	info, err := os.Stat(files[0])
	check(t, err)
	if len(files) > 1 || info.Mode().Perm() != 0o600 {
		t.Errorf("backups %v with mode %v, want one with 0600", files, info.Mode())
	}
	data, err := os.ReadFile(files[0])
	check(t, err)
	return string(data)
}

// stage builds one case of a suite.
func (r *rig) stage(t *testing.T, name, caseName string, more ...objects) {
	t.Helper()
	s := r.load(t, name)
	i := slices.IndexFunc(s.Cases, func(c testCase) bool { return c.Name == caseName })
	if i < 0 {
		t.Fatalf("%s has no case %q", name, caseName)
	}
	r.source.become(t, s.Healthy.with(s.Cases[i].Change).with(more...))
}

const (
	lockedCase  = "locked by a pending release"
	pendingHelm = "Secret harvester-system/sh.helm.release.v1.harvester.v14"
)

func (r *rig) fixCommand(t *testing.T, code, state string, args ...string) *exec.Cmd {
	return r.command(t, append([]string{"--kubeconfig", r.source.kubeconfig(t, admin), "--fix", code, "--state-dir", state, "--timeout", "0"}, args...)...)
}

func (r *rig) testFix(t *testing.T) {
	unlock := func(t *testing.T, state, input string, args ...string) labtest.Result {
		cmd := r.fixCommand(t, "HelmReleaseLocked", state, args...)
		cmd.Stdin = strings.NewReader(input)
		_ = cmd.Run() // the exit code says all
		return resultOf(cmd)
	}
	t.Run("nothing to fix", func(t *testing.T) {
		r.source.become(t, r.harvester)
		wantResult(t, unlock(t, t.TempDir(), "", "--yes"), 0, "There is no HelmReleaseLocked finding")
	})
	t.Run("not approved", func(t *testing.T) {
		r.stage(t, "harvester-charts", lockedCase)
		for _, answer := range []string{"", "no\n"} {
			wantResult(t, unlock(t, t.TempDir(), answer), 2, "delete secrets harvester-system/sh.helm.release.v1.harvester.v14", "not approved")
		}
		wantSet(t, "writes", nil, r.source.written())
	})
	t.Run("no backup, no change", func(t *testing.T) {
		r.stage(t, "harvester-charts", lockedCase)
		wantResult(t, unlock(t, r.source.kubeconfig(t, admin), "yes\n"), 1, "nothing is changed")
		wantSet(t, "writes", nil, r.source.written())
	})
	t.Run("an effect that is not seen is reported, and the backup restores", func(t *testing.T) {
		r.stage(t, "harvester-charts", lockedCase)
		state, at := t.TempDir(), r.source.locate(pendingHelm)
		wantResult(t, unlock(t, state, "yes\n", "-o", "json"), 4, `"confirmed": false`, "not yet true that the release is deployed")
		saved, err := yaml.YAMLToJSON([]byte(backupIn(t, state)))
		check(t, err)
		restored, err := r.source.do(http.MethodPost, at.path(at.namespace), json.RawMessage(saved))
		check(t, err)
		wantText(t, string(restored), `"release":"cGVuZGluZw=="`, `"status":"pending-upgrade"`)
	})
	t.Run("an object that changes at the last moment is left alone", func(t *testing.T) {
		r.stage(t, "harvester-charts", lockedCase)
		r.source.mu.Lock()
		r.source.beforeWrite = func() {
			if _, err := r.source.do(http.MethodPatch, r.source.locate(pendingHelm).url(), object{"metadata": object{"labels": object{"status": "deployed"}}}); err != nil {
				t.Error(err)
			}
		}
		r.source.mu.Unlock()
		wantResult(t, unlock(t, t.TempDir(), "", "--yes"), 4, "left alone")
		_, err := r.source.do(http.MethodGet, r.source.locate(pendingHelm).url(), nil)
		check(t, err)
	})
	t.Run("a replica that fails during the question stops the fix", r.testChangeDuringQuestion)
}

func (r *rig) testChangeDuringQuestion(t *testing.T) {
	r.stage(t, "harvester-drain", "an orphaned engine holds the budget")
	cmd := r.fixCommand(t, "DrainBlockedByBudget", t.TempDir())
	answer, err := cmd.StdinPipe()
	check(t, err)
	check(t, cmd.Start())
	awaitText(t, cmd.Stderr, "Type yes", 1)
	failed := object{"spec": object{"failedAt": "2026-01-01T00:00:00Z"}}
	check(t, r.source.react(objects{"Replica longhorn-system/pvc-a-r-2": failed, "Replica longhorn-system/pvc-a-r-3": failed}))
	_, err = fmt.Fprintln(answer, "yes")
	check(t, err)
	_ = cmd.Wait() // the exit code says all
	wantResult(t, resultOf(cmd), 4, "has changed since", "last healthy replica")
	wantSet(t, "writes", nil, r.source.written())
}
