package steps

import (
	"testing"
	"time"

	"github.com/furrow-dev/furrow/coordinator/internal/addons"
	"github.com/furrow-dev/furrow/coordinator/internal/situation"
	"github.com/furrow-dev/furrow/coordinator/internal/snapshot"
	"github.com/furrow-dev/furrow/coordinator/internal/spec"
)

func TestANodeMustBeReadyToHaveJoinedOnceItCanBe(t *testing.T) {
	r := built(t)
	r.Spec.Agent.Mode = spec.DaemonSet
	delete(r.Steps, Agents.Name()) // so that no agent is awaited
	worker := r.Spec.Nodes()[3]
	joined := func(ready bool) bool {
		var seen snapshot.Snapshot
		seen.Kubernetes.Nodes = map[string]snapshot.KubeNode{worker.Name: {Ready: ready}}
		return joinStep(worker).Decide(situation.New(r, seen, time.Now())).Done
	}
	if joined(false) || !joined(true) {
		t.Errorf("with Cilium at work: joined is %t when not Ready, and %t when Ready", joined(false), joined(true))
	}
	if delete(r.Steps, addons.Cilium); !joined(false) {
		t.Error("a node waits to be Ready before there is a pod network")
	}
}
