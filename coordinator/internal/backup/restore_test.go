package backup

import (
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/furrow-dev/furrow/coordinator/internal/record"
	"github.com/furrow-dev/furrow/coordinator/internal/spec"
	"github.com/furrow-dev/furrow/coordinator/internal/steps"
	"github.com/furrow-dev/furrow/harvester"
)

// finished is the record of the HA example, with two workers and every step done.
func finished(change func(*spec.Spec)) record.Record {
	file := must(spec.Load("../../../manifests/examples/ha.yaml"))
	change(&file.Spec)
	r := record.New(file.Spec)
	r.Owner, r.Bootstrap.Latched, r.Revision = harvester.OwnerCluster, true, 40
	for _, step := range must(steps.NewGraph(r)).Steps {
		r.Steps[step.Name()] = record.Step{FinishedAt: time.Now()}
	}
	return r
}

func vms(incarnations map[string]int) harvester.State {
	seen := harvester.State{VMs: map[string]harvester.VM{}, Claims: map[string]harvester.Claim{}}
	for name, incarnation := range incarnations {
		seen.VMs[name] = harvester.VM{Ours: true, UID: "uid-" + name, Incarnation: incarnation}
	}
	return seen
}

func TestControlPlanesGetIncarnationsThatNothingHasHad(t *testing.T) {
	taken := finished(func(s *spec.Spec) { s.Agent.Mode = spec.DaemonSet })
	local := taken.Renewed("demo-cp-2").Renewed("demo-cp-2")
	local.Revision = 90
	seen := vms(map[string]int{"demo-cp-0": 4, "demo-cp-3": 1, "demo-worker-0": 1, "demo-worker-1": 1})
	seen.VMs["demo-cp-4"] = harvester.VM{Incarnation: 9}
	seen.Claims["demo-cp-1-0123abcd-6-root"] = harvester.Claim{Ours: true}
	r := Restored(taken, local, seen, record.Restore{SHA256: "abc"})

	for name, want := range map[string]int{"demo-cp-0": 5, "demo-cp-1": 7, "demo-cp-2": 4, "demo-worker-0": 1} {
		if got := r.Nodes[name].Incarnation; got != want {
			t.Errorf("%s has incarnation %d, want %d", name, got, want)
		}
	}
	if doomed := ControlPlanes(r, seen); !slices.Equal(doomed, []string{"demo-cp-0", "demo-cp-3"}) {
		t.Errorf("the control plane VMs are %q", doomed)
	}
	if r.Bootstrap.Latched || r.Owner != harvester.OwnerWorkstation || r.Revision <= 90 || len(r.Leaving()) > 0 {
		t.Errorf("latched %t, owner %s, revision %d, leaving %q", r.Bootstrap.Latched, r.Owner, r.Revision, r.Leaving())
	}
	for step, want := range map[string]bool{
		"vm/demo-cp-0": false, "join/demo-cp-2": false, "etcd": false, "vip": false, "agents": false, "pivot": false, "mirrors": false,
		"join/demo-worker-0": true, "cilium": true,
	} {
		if r.Done(step) != want {
			t.Errorf("step %s: done = %t", step, !want)
		}
	}
	if !taken.Done("etcd") || taken.Nodes["demo-cp-0"].Incarnation != 1 {
		t.Error("the snapshot's record was changed")
	}
}

func TestWorkersAreTakenAsHarvesterHasThem(t *testing.T) {
	taken := finished(func(*spec.Spec) {})
	doomed := taken.Nodes["demo-worker-0"]
	doomed.Replacing = record.Dead
	taken.Nodes["demo-worker-0"] = doomed
	r := Restored(taken, record.Record{}, vms(map[string]int{"demo-worker-0": 1, "demo-worker-1": 3, "demo-worker-2": 1, "demo-worker-3": 2}), record.Restore{})

	if node := r.Nodes["demo-worker-0"]; node.Replacing != "" {
		t.Error("a worker that has outlived its replacement is still to be deleted")
	}
	if node := r.Nodes["demo-worker-1"]; node != taken.Renewed("demo-worker-1").Renewed("demo-worker-1").Nodes["demo-worker-1"] || r.Done("join/demo-worker-1") {
		t.Errorf("the replaced worker is %+v", node)
	}
	if leaving := r.Leaving(); len(leaving) > 0 {
		t.Errorf("%q would be removed", leaving)
	}
	stale := StaleKeys(taken, r)
	for name, want := range map[string]bool{"demo-cp-0": true, "demo-worker-0": false, "demo-worker-1": true} {
		if slices.Contains(stale, "/registry/minions/"+name) != want {
			t.Errorf("the Node of %s: dropped = %t", name, !want)
		}
	}

	later := r.Spec
	later.Cluster.Workers.Replicas = 4
	if nodes := r.WithSpec(later).Nodes; nodes["demo-worker-2"].Incarnation != 1 || nodes["demo-worker-3"].Incarnation != 2 {
		t.Errorf("a later spec does not get the later workers' VMs: %+v", nodes)
	}
}

func TestOnlyAnApprovedRemovalOfTheSameVMGoesOn(t *testing.T) {
	taken := finished(func(s *spec.Spec) { s.Cluster.Workers.Replicas = 4 })
	taken.Spec.Cluster.Workers.Replicas = 1
	for _, name := range []string{"demo-worker-1", "demo-worker-2"} {
		node := taken.Nodes[name]
		node.RemovalApproved = true
		taken.Nodes[name] = node
	}
	r := Restored(taken, record.Record{}, vms(map[string]int{"demo-worker-1": 1, "demo-worker-2": 2, "demo-worker-3": 1}), record.Restore{})
	if leaving := r.Leaving(); !slices.Equal(leaving, []string{"demo-worker-1"}) {
		t.Errorf("leaving = %q", leaving)
	}
}

func TestWithoutAVIPTheEndpointKeepsItsMAC(t *testing.T) {
	taken := finished(func(s *spec.Spec) { s.Network.VIP = netip.Addr{} })
	old := taken.Nodes["demo-cp-0"]
	old.Address = netip.MustParseAddr("192.0.2.7")
	taken.Nodes["demo-cp-0"] = old
	r := Restored(taken, record.Record{}, vms(nil), record.Restore{})
	if node := r.Nodes["demo-cp-0"]; node.MAC != old.MAC || node.UUID == old.UUID || node.Address.IsValid() || r.Restore.Endpoint != old.Address {
		t.Errorf("the node is %+v, and the old endpoint %s", node, r.Restore.Endpoint)
	}
}
