package steps

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/furrow-dev/furrow/coordinator/internal/addons"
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
