package steps

import (
	"strings"
	"testing"
	"time"

	"github.com/furrow-dev/furrow/coordinator/internal/record"
	"github.com/furrow-dev/furrow/coordinator/internal/situation"
	"github.com/furrow-dev/furrow/coordinator/internal/snapshot"
	"github.com/furrow-dev/furrow/harvester"
)

func TestAWorkerReturnsOnlyWhileItHasEveryDisk(t *testing.T) {
	const name = "demo-worker-0"
	r := built(t)
	node := r.Nodes[name]
	node.VMUID = "deleted"
	r.Nodes[name] = node
	heal := func(disks ...string) record.Node {
		var seen snapshot.Snapshot
		seen.Harvester.Synced, seen.Harvester.Claims = true, map[string]harvester.Claim{}
		for _, disk := range disks {
			seen.Harvester.Claims[strings.Join([]string{name, r.UID[:8], "1", disk}, "-")] = harvester.Claim{Ours: true}
		}
		Heal(situation.New(r.Clone(), seen, time.Now()), &r)
		return r.Nodes[name]
	}

	if got := heal("root", "data0"); !got.Returning || got.Replacing != "" || r.Done(VM.Of(name)) {
		t.Fatalf("with every disk: %+v", got)
	}
	r.Steps[VM.Of(name)] = record.Step{StartedAt: time.Now()}
	if heal("root", "data0"); !due(r, VM.Of(name)) {
		t.Error("its steps were reopened a second time")
	}
	if got := heal("root"); got.Replacing != record.Vanished {
		t.Errorf("once a disk is seen to be gone: %+v", got)
	}
}
