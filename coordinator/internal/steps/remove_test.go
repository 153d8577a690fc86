package steps

import (
	"slices"
	"testing"
	"time"

	"github.com/furrow-dev/furrow/coordinator/internal/situation"
	"github.com/furrow-dev/furrow/coordinator/internal/snapshot"
	"github.com/furrow-dev/furrow/harvester"
)

func TestAMachineWhoseNodeWasDeletedIsDrainedBeforeItsDisksGo(t *testing.T) {
	const name = "demo-worker-0"
	var seen snapshot.Snapshot
	seen.Harvester.Synced, seen.Kubernetes.Answering = true, true
	seen.Harvester.VMs = map[string]harvester.VM{name: {Ours: true}}
	got := retire(situation.New(built(t), seen, time.Now()), Replace.Of(name), name).Actions
	if want := []Action{{Drain, name}}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
