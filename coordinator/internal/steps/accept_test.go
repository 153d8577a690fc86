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
	file.Spec.Addons.Platform.Type = spec.None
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

func kubernetes(version string) func(*spec.Spec) {
	return func(s *spec.Spec) { s.Kubernetes.Version = version }
}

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
		"one worker fewer":     {change: workers(1), open: "remove/demo-worker-1"},
		"fewer before the API": {before: func(r *record.Record) { delete(r.Steps, "etcd") }, change: workers(1), open: "etcd", refusal: "API runs"},
		"no workers":           {change: workers(0), refusal: "nor the last removed"},
		"larger workers":       {change: func(s *spec.Spec) { s.Cluster.Workers.MemoryMB *= 2 }, open: "resize/demo-worker-0 resize/demo-worker-1"},
		"a smaller disk":       {change: func(s *spec.Spec) { s.Cluster.Workers.DiskGB-- }, refusal: "not shrink"},
		"no data disk":         {change: func(s *spec.Spec) { s.Cluster.Workers.ExtraDisks = nil }, refusal: "number of disks"},
		"another pod network":  {change: func(s *spec.Spec) { s.Network.PodCIDR = netip.MustParsePrefix("10.9.0.0/16") }, refusal: "renumber"},
		"another Talos": {change: func(s *spec.Spec) { s.Talos.Version = "v1.12.6" },
			open: "preflight upgrade/demo-cp-0 upgrade/demo-cp-1 upgrade/demo-cp-2 upgrade/demo-worker-0 upgrade/demo-worker-1"},
		"a roll that is taken back halfway": {
			before: func(r *record.Record) {
				r.Steps["resize/demo-worker-0"] = record.Step{StartedAt: time.Now(), FinishedAt: time.Now()}
				r.Steps["resize/demo-worker-1"] = record.Step{StartedAt: time.Now()}
			},
			change: func(s *spec.Spec) { s.Cluster.Workers.CPU-- }, open: "resize/demo-worker-1 resize/demo-worker-0"},
		"a larger pool": {open: "metallb traefik",
			change: func(s *spec.Spec) { s.Network.LoadBalancerPool.End = s.Network.LoadBalancerPool.End.Next() }},
		"no pool":                 {change: func(s *spec.Spec) { s.Network.LoadBalancerPool = spec.Range{} }, refusal: "loadBalancerPool"},
		"the VIP":                 {change: otherVIP, refusal: "network.vip: cannot go from 10.40.0.231 to 192.0.2.9"},
		"the VIP before a config": {before: func(r *record.Record) { r.Configuring = false }, change: otherVIP, open: "vip"},
		"more control planes": {change: func(s *spec.Spec) { s.Cluster.ControlPlane.Replicas = 5 },
			open: "preflight vm/demo-cp-3 vm/demo-cp-4 config/demo-cp-3 config/demo-cp-4 join/demo-cp-3 join/demo-cp-4"},
		"one control plane": {change: func(s *spec.Spec) { s.Cluster.ControlPlane.Replicas = 1 }, open: "remove/demo-cp-2 remove/demo-cp-1"},
		"another namespace": {change: func(s *spec.Spec) { s.ProviderConfig.Harvester.Namespace = "other" }, refusal: "namespace"},
		"the next Kubernetes": {change: kubernetes("1.35.0"), open: "apiserver/demo-cp-0 apiserver/demo-cp-1 apiserver/demo-cp-2 " +
			"reconfigure/demo-cp-0 reconfigure/demo-cp-1 reconfigure/demo-cp-2 reconfigure/demo-worker-0 reconfigure/demo-worker-1 manifests"},
		"an earlier Kubernetes":    {change: kubernetes("1.33.4"), refusal: "cannot go back"},
		"a jump":                   {before: func(r *record.Record) { r.Spec.Kubernetes.Version = "1.33.4" }, change: kubernetes("1.35.0"), refusal: "go to 1.34 first"},
		"a worker in an upgrade":   {change: func(s *spec.Spec) { kubernetes("1.35.0")(s); workers(3)(s) }, refusal: "newer than the API servers"},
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

func TestAClusterOfTheFirstFormatStaysPlainUntilItAsks(t *testing.T) {
	r := built(t)
	r.Format, r.Spec.Addons.Platform.Type = 1, ""
	migrated, open, err := accept(t, r, func(*spec.Spec) {})
	if err != nil || open != "" || migrated.Format != record.Format {
		t.Errorf("format %d, open steps %q, error %v", migrated.Format, open, err)
	}
	if _, open, err = accept(t, migrated, func(s *spec.Spec) { s.Addons.Platform.Type = spec.Butler }); err != nil || !strings.Contains(open, "steward") {
		t.Errorf("asking for the platform: open steps %q, error %v", open, err)
	}
}
