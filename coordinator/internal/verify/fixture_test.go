package verify

import (
	"context"
	"fmt"
	"net/netip"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/kubernetes/fake"

	"github.com/furrow-dev/furrow/coordinator/internal/kube"
	"github.com/furrow-dev/furrow/coordinator/internal/record"
	"github.com/furrow-dev/furrow/coordinator/internal/snapshot"
	"github.com/furrow-dev/furrow/coordinator/internal/spec"
	"github.com/furrow-dev/furrow/coordinator/internal/status"
	"github.com/furrow-dev/furrow/coordinator/internal/steps"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// newRun has the example's HA cluster, healthy, with the VIP on its first control plane.
func newRun(t *testing.T) (*run, *fake.Clientset) {
	file, err := spec.Load("../../../manifests/examples/ha.yaml")
	must(t, err)
	wanted, client := file.Spec, fake.NewClientset()
	r := &run{
		Options: Options{Timeout: time.Minute, Finished: func(Result) {}}, spec: wanted,
		kube: &kube.Client{Typed: client}, space: newWorkspace(client),
		probe: func(context.Context, netip.Addr) error { return nil },
	}
	state := status.State{Record: record.New(wanted)}
	state.Record.Bootstrap.Latched = true
	r.graph, err = steps.NewGraph(state.Record)
	must(t, err)
	k := snapshot.Kubernetes{Answering: true, Nodes: map[string]snapshot.KubeNode{}}
	for _, node := range wanted.Nodes() {
		k.Nodes[node.Name] = snapshot.KubeNode{Ready: true}
		if node.Role == spec.ControlPlane {
			k.Pods = append(k.Pods, snapshot.Pod{Namespace: "kube-system", Name: "kube-vip-" + node.Name, Node: node.Name, Workload: "kube-system/kube-vip", Ready: true})
		}
	}
	r.state.Store(&state)
	r.kubernetes.Store(&k)
	r.putVIP("demo-cp-0")
	return r, client
}

// putVIP has the agents of just these nodes report the VIP on a link.
func (r *run) putVIP(holders ...string) {
	state := *r.state.Load()
	state.Snapshot.Nodes = map[string]snapshot.Node{}
	for _, name := range holders {
		agent := snapshot.Agent{Connected: true}
		agent.Report.Links = []snapshot.Link{{Up: true, Addresses: []netip.Prefix{netip.PrefixFrom(r.spec.Network.VIP, 32)}}}
		state.Snapshot.Nodes[name] = snapshot.Node{Agent: agent}
	}
	r.state.Store(&state)
}

func expect(t *testing.T, got Result, state State, phrases ...string) {
	t.Helper()
	said := fmt.Sprint(got.Summary, got.Evidence)
	for _, phrase := range phrases {
		if got.State != state || !strings.Contains(said, phrase) {
			t.Errorf("%s %s: %s; want %s with %q", got.Name, got.State, said, state, phrase)
		}
	}
	if state == Failed && (len(got.Evidence) == 0 || got.Remedy == "") {
		t.Errorf("%s failed without evidence or without a fix: %+v", got.Name, got)
	}
}
