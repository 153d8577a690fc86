package steps

import (
	"bytes"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/furrow-dev/furrow/coordinator/internal/record"
	"github.com/furrow-dev/furrow/coordinator/internal/spec"
	"github.com/furrow-dev/furrow/harvester"
)

// built is the record of the HA example with every step done.
func built(t *testing.T) record.Record {
	t.Helper()
	file, err := spec.Load("../../../manifests/examples/ha.yaml")
	if err != nil {
		t.Fatal(err)
	}
	r := record.New(file.Spec)
	r.Configuring, r.Owner = true, harvester.OwnerCluster
	for _, name := range graphOf(t, r).names() {
		r.Steps[name] = record.Step{FinishedAt: time.Now()}
	}
	return r
}

func graphOf(t *testing.T, r record.Record) Graph {
	t.Helper()
	graph, err := NewGraph(r)
	if err != nil {
		t.Fatal(err)
	}
	return graph
}

func accept(t *testing.T, r record.Record, change func(*spec.Spec)) (next record.Record, open string, err error) {
	t.Helper()
	wanted := r.Spec
	change(&wanted)
	next, err = Accept(r, wanted)
	return next, strings.Join(slices.DeleteFunc(graphOf(t, next).names(), next.Done), " "), err
}

func workers(n int) func(*spec.Spec) { return func(s *spec.Spec) { s.Cluster.Workers.Replicas = n } }

func TestAccept(t *testing.T) {
	registry := func(s *spec.Spec) { s.Images.Registry = "registry.example.com" }
	otherVIP := func(s *spec.Spec) { s.Network.VIP = netip.MustParseAddr("192.0.2.9") }
	for name, c := range map[string]struct {
		before        func(*record.Record)
		change        func(*spec.Spec)
		open, refusal string
	}{
		"nothing":                    {change: func(*spec.Spec) {}},
		"a registry":                 {before: func(r *record.Record) { r.Owner = harvester.OwnerWorkstation }, change: registry},
		"a registry after the pivot": {change: registry, refusal: "images.registry"},
		"one more worker": {change: workers(3),
			open: "preflight vm/demo-worker-2 config/demo-worker-2 join/demo-worker-2 storage/demo-worker-2"},
		"one worker fewer":       {change: workers(1), open: "remove/demo-worker-1"},
		"fewer before the pivot": {before: func(r *record.Record) { r.Owner = harvester.OwnerWorkstation }, change: workers(1), refusal: "after the pivot"},
		"no workers":             {change: workers(0), refusal: "nor the last removed"},
		"a larger pool": {open: "metallb traefik",
			change: func(s *spec.Spec) { s.Network.LoadBalancerPool.End = s.Network.LoadBalancerPool.End.Next() }},
		"no pool":                  {change: func(s *spec.Spec) { s.Network.LoadBalancerPool = spec.Range{} }, refusal: "loadBalancerPool"},
		"the VIP":                  {change: otherVIP, refusal: "network.vip: cannot go from 10.40.0.231 to 192.0.2.9"},
		"the VIP before a config":  {before: func(r *record.Record) { r.Configuring = false }, change: otherVIP},
		"more control planes":      {change: func(s *spec.Spec) { s.Cluster.ControlPlane.Replicas = 5 }, refusal: "controlPlane.replicas"},
		"another namespace":        {change: func(s *spec.Spec) { s.ProviderConfig.Harvester.Namespace = "other" }, refusal: "namespace"},
		"another Kubernetes":       {change: func(s *spec.Spec) { s.Kubernetes.Version = "1.35.0" }, refusal: "kubernetes.version"},
		"a VM that has yet to run": {before: func(r *record.Record) { delete(r.Steps, "vm/demo-cp-2") }, change: func(*spec.Spec) {}, open: "preflight vm/demo-cp-2"},
	} {
		r := built(t)
		if c.before != nil {
			c.before(&r)
		}
		_, open, err := accept(t, r, c.change)
		if open != c.open || (err == nil) != (c.refusal == "") || err != nil && !strings.Contains(err.Error(), c.refusal) {
			t.Errorf("%s: open steps %q and error %v, want %q and %q", name, open, err, c.open, c.refusal)
		}
	}
}

func TestARemovedNodeComesBackAsAnother(t *testing.T) {
	const worker = "demo-worker-1"
	secrets, first := record.Secrets{GossipKey: []byte("the cluster's own")}, built(t)
	leaving, _, _ := accept(t, first, workers(1))
	if kept, open, err := accept(t, leaving, workers(2)); err != nil || open != "" || kept.Nodes[worker] != first.Nodes[worker] {
		t.Errorf("taking back a removal that nobody approved: open steps %q, error %v", open, err)
	}

	node := leaving.Nodes[worker]
	node.RemovalApproved = true
	leaving.Nodes[worker] = node
	if _, _, err := accept(t, leaving, workers(2)); err == nil {
		t.Error("a node whose removal is under way was taken back")
	}

	node.Removed = true
	leaving.Nodes[worker], leaving.Steps[Remove.Of(worker)] = node, record.Step{FinishedAt: time.Now()}
	again, open, err := accept(t, leaving, workers(2))
	if back := again.Nodes[worker]; err != nil || !strings.Contains(open, "config/"+worker) ||
		back.Incarnation != 2 || back.UUID == node.UUID || back.MAC == node.MAC || back.RemovalApproved {
		t.Errorf("back as %+v, with open steps %q and error %v", back, open, err)
	}
	if key := secrets.AgentsKey; bytes.Equal(key(first), key(leaving)) || !bytes.Equal(key(leaving), key(again)) {
		t.Error("the gossip key must change with the removal, and not go back with the new node")
	}
}
