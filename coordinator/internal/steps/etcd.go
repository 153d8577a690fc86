package steps

import (
	"slices"

	"github.com/furrow-dev/furrow/coordinator/internal/situation"
	"github.com/furrow-dev/furrow/coordinator/internal/snapshot"
	"github.com/furrow-dev/furrow/coordinator/internal/spec"
)

// etcdStep bootstraps etcd on the recorded node, from a snapshot if the record names one. Talos would let
// a second bootstrap split the cluster, so none is sent once the record has latched.
func etcdStep(first spec.Node) Step {
	return Step{Kind: Etcd, After: []string{Config.Of(first.Name)}, Decide: func(s *situation.Situation) Verdict {
		node := s.Node(s.Record.Bootstrap.Node)
		switch {
		case s.Kubernetes.Answering:
			return done()
		case s.Record.Bootstrap.Latched:
			return wait("the Kubernetes API on %s", node.Address)
		}
		if awaited := bootstrapGate(s, node); awaited != "" {
			return wait("%s", awaited)
		}
		unprobed := s.Spec.Network.VIP.IsValid() && !node.HasProbed(s.Spec.Network.VIP)
		start := wait("etcd to start on %s", node.Name).doing(Bootstrap, node.Name)
		if !s.Record.Restore.IsZero() {
			start = wait("etcd to start from the snapshot on %s", node.Name).doing(Recover, node.Name)
		}
		return start.without(unprobed, "that no other machine answers for the VIP")
	}}
}

// bootstrapGate names the signal that is still missing, or is empty. Talos's stage stays "booting"
// until etcd runs, so it is no part of the gate.
func bootstrapGate(s *situation.Situation, node situation.Node) string {
	witness, ok := s.GateWitness(node)
	ephemeral, _ := witness.Volume("EPHEMERAL")
	vip := s.Spec.Network.VIP
	switch {
	case !ok && s.AgentsExpected():
		return "the agent of " + node.Name
	case !ok || !node.Answers(snapshot.TalosOurs):
		return "the Talos API of " + node.Name
	case !witness.TimeSynced:
		return "time sync on " + node.Name
	case ephemeral.MountPath == "":
		return "the EPHEMERAL volume of " + node.Name
	case !witness.Running("kubelet"):
		return "the kubelet of " + node.Name
	case !s.Harvester.Synced || slices.ContainsFunc(s.ControlPlanes(), unheard):
		// The record may be an old copy, from before the latch.
		return "a first look at the other control planes"
	case !vip.IsValid():
		return ""
	case len(s.Strangers(vip)) > 0:
		return "the VIP to be free"
	case s.AgentsExpected() && !node.HasProbed(vip):
		return "an ARP probe of the VIP"
	}
	return ""
}

// unheard reports whether the node has an address at which nobody has looked yet.
func unheard(n situation.Node) bool { return n.Address.IsValid() && !n.Talos.Address.IsValid() }
