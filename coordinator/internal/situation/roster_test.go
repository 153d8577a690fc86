package situation

import (
	"net/netip"
	"reflect"
	"testing"
	"time"

	"github.com/furrow-dev/furrow/coordinator/internal/record"
	"github.com/furrow-dev/furrow/coordinator/internal/snapshot"
	"github.com/furrow-dev/furrow/coordinator/internal/spec"
)

func TestNextGivesWhatNewDoes(t *testing.T) {
	file, err := spec.Load("../../../manifests/examples/ha.yaml")
	if err != nil {
		t.Fatal(err)
	}
	for name, change := range map[string]func(*record.Record){
		"nothing":       func(*record.Record) {},
		"the spec":      func(r *record.Record) { r.Spec.Cluster.Workers.Replicas-- },
		"a new machine": func(r *record.Record) { r.Incarnate("demo-worker-0", 2) },
		"an address":    func(r *record.Record) { r.Nodes["demo-cp-0"] = record.Node{Address: netip.MustParseAddr("192.0.2.1")} },
	} {
		r, now := record.New(file.Spec), time.Now()
		last := New(r, snapshot.Snapshot{}, now)
		change(&r)
		if !reflect.DeepEqual(last.Next(r, snapshot.Snapshot{}, now), New(r, snapshot.Snapshot{}, now)) {
			t.Errorf("after a change to %s, Next differs", name)
		}
	}
}
