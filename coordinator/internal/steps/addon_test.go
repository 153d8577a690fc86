package steps

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/furrow-dev/furrow/coordinator/internal/addons"
	"github.com/furrow-dev/furrow/coordinator/internal/record"
	"github.com/furrow-dev/furrow/coordinator/internal/situation"
	"github.com/furrow-dev/furrow/coordinator/internal/snapshot"
	"github.com/furrow-dev/furrow/coordinator/internal/spec"
)

func TestWithoutOurCNIAddonsWaitForTheOperators(t *testing.T) {
	r := built(t)
	r.Spec.Addons.CNI.Type = spec.None
	delete(r.Steps, addons.CertManager)
	for ready, want := range map[bool]string{false: "install a CNI", true: "its chart"} {
		kubernetes := snapshot.Kubernetes{Answering: true, Nodes: map[string]snapshot.KubeNode{"demo-worker-0": {Ready: ready}}}
		statuses := graphOf(t, r).Evaluate(situation.New(r, snapshot.Snapshot{Kubernetes: kubernetes}, time.Now()))
		if step := statuses[slices.IndexFunc(statuses, Status.Active)]; !strings.Contains(step.WaitingFor, want) || (len(step.Actions) > 0) != ready {
			t.Errorf("with a node ready = %t, %s waits for %q and does %v", ready, step.Name, step.WaitingFor, step.Actions)
		}
	}
}

// decide asks an addon's step, as if its turn had come.
func decide(t *testing.T, r record.Record, name string, observed snapshot.Snapshot) Verdict {
	t.Helper()
	addon, planned := graphOf(t, r).Addon(name)
	if !planned {
		t.Fatalf("%s is not planned", name)
	}
	observed.Kubernetes.Answering = true
	return addonStep(addon).Decide(situation.New(r, observed, time.Now()))
}

func TestAUsersAddonMayBeTheCNI(t *testing.T) {
	r := built(t)
	r.Spec.Addons.CNI.Type, r.Spec.Addons.Charts = spec.None, []spec.UserAddon{{Name: "calico"}}
	if got := decide(t, r, "calico", snapshot.Snapshot{}); !slices.Equal(got.Actions, []Action{{Install, "calico"}}) {
		t.Errorf("with no Ready node, got %+v", got)
	}
}

func TestAnUpgradeIsNotProvenByTheOldPods(t *testing.T) {
	r := built(t)
	cilium, _ := graphOf(t, r).Addon(addons.Cilium)
	for revision, want := range map[int][]Action{1: nil, 2: {{Prove, addons.Cilium}}} {
		got := decide(t, r, addons.Cilium, snapshot.Snapshot{Kubernetes: snapshot.Kubernetes{
			Nodes:    map[string]snapshot.KubeNode{"n": {Ready: true, Schedulable: true}},
			Releases: map[string]snapshot.Release{cilium.Key(): {Revision: revision, Status: "deployed", Digest: cilium.Digest()}},
		}})
		if !slices.Equal(got.Actions, want) || got.Done != (want == nil) {
			t.Errorf("at revision %d, got %+v", revision, got)
		}
	}
}
