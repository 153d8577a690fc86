package addons

import (
	"net/netip"
	"testing"

	"github.com/furrow-dev/furrow/coordinator/internal/snapshot"
)

func TestInstalled(t *testing.T) {
	longhorn, grown := planned(t, cluster(3, 2, 1), Longhorn), planned(t, cluster(3, 3, 1), Longhorn)
	newer := longhorn
	newer.Chart.Version = "9.9.9"
	for release, want := range map[snapshot.Release]bool{
		{Status: "deployed", Digest: longhorn.Digest()}:        true,
		{Status: "pending-install", Digest: longhorn.Digest()}: false,
		{Status: "deployed", Digest: grown.Digest()}:           false,
		{Status: "deployed", Digest: newer.Digest()}:           false,
		{Status: "deployed"}:                                   false,
	} {
		k := snapshot.Kubernetes{Releases: map[string]snapshot.Release{"longhorn-system/longhorn": release}}
		if got := longhorn.Installed(k); got != want {
			t.Errorf("with %+v: got %t, want %t", release, got, want)
		}
	}
	vip := planned(t, cluster(3, 2, 1), KubeVIP)
	if vip.Installed(snapshot.Kubernetes{}) || !vip.Installed(healthy()) {
		t.Error("kube-vip should be installed just when its DaemonSet exists")
	}
}

// healthy has one worker up and one down, with a speaker on each.
func healthy() snapshot.Kubernetes {
	return snapshot.Kubernetes{
		Answering: true,
		Nodes:     map[string]snapshot.KubeNode{"cp": {Ready: true}, "up": {Ready: true, Schedulable: true}, "down": {Schedulable: true}},
		Workloads: map[string]snapshot.Workload{
			"kube-system/kube-vip":      {Kind: "DaemonSet", Desired: 3, Ready: 1},
			"kube-system/coredns":       {Kind: "Deployment", Desired: 2},
			"metallb-system/controller": {Kind: "Deployment", Release: MetalLB, Desired: 1, Ready: 1, Current: true},
			"metallb-system/speaker":    {Kind: "DaemonSet", Release: MetalLB, Desired: 3, Ready: 2},
			"traefik/traefik":           {Kind: "Deployment", Release: Traefik, Desired: 2, Ready: 1, Current: true},
		},
		Pods: []snapshot.Pod{
			{Workload: "metallb-system/speaker", Node: "up", Ready: true},
			{Workload: "metallb-system/speaker", Node: "down"},
		},
		LoadBalancers: map[string]snapshot.LoadBalancer{"traefik/traefik": {Address: netip.MustParseAddr("192.0.2.20")}},
	}
}

func TestUnready(t *testing.T) {
	type state = *snapshot.Kubernetes
	same := func(state) {}
	for _, test := range []struct {
		addon, want string
		change      func(state)
	}{
		{KubeVIP, "", same},
		{Cilium, "", same},
		{MetalLB, "", same},
		{Traefik, "", same},
		{Longhorn, "longhorn's workloads to be created", same},
		{Cilium, "the Kubernetes API to answer", func(k state) { k.Answering = false }},
		{Cilium, "a schedulable node to be Ready", func(k state) { delete(k.Nodes, "up") }},
		{MetalLB, "DaemonSet metallb-system/speaker to be ready on up", func(k state) { k.Pods[0].Ready = false }},
		{MetalLB, "DaemonSet metallb-system/speaker to roll out", func(k state) { delete(k.Nodes, "down") }},
		{Traefik, "Service traefik/traefik to get an address", func(k state) { clear(k.LoadBalancers) }},
		{KubeVIP, "DaemonSet kube-system/kube-vip to have a ready pod (0 of 0)", func(k state) {
			k.Workloads["kube-system/kube-vip"] = snapshot.Workload{Kind: "DaemonSet", Current: true}
		}},
	} {
		k := healthy()
		test.change(&k)
		if got := planned(t, cluster(3, 2, 1), test.addon).Unready(k); got != test.want {
			t.Errorf("%s waits for %q, want %q", test.addon, got, test.want)
		}
	}
}
