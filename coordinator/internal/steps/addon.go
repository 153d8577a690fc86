package steps

import (
	"slices"

	"github.com/furrow-dev/furrow/coordinator/internal/addons"
	"github.com/furrow-dev/furrow/coordinator/internal/situation"
	"github.com/furrow-dev/furrow/coordinator/internal/spec"
)

// IngressService is the key of Traefik's load balancer in the Snapshot.
const IngressService = "traefik/traefik"

// AddonStep is the name of the step that installs an addon.
func AddonStep(addon string) string {
	if addon == addons.KubeVIP {
		return VIP.Name()
	}
	return addon
}

// addonStep installs an addon, waits for its workloads, and proves that it does its job.
func addonStep(addon addons.Addon) Step {
	after := []string{Etcd.Name()}
	for _, dependency := range addon.DependsOn {
		after = append(after, AddonStep(dependency))
	}
	return Step{Kind: Kind(addon.Name), After: after, Decide: func(s *situation.Situation) Verdict {
		if !s.Kubernetes.Answering {
			return wait("the Kubernetes API")
		}
		if !addon.Installed(s.Kubernetes) {
			if s.Spec.Addons.CNI.Type == spec.None && !slices.ContainsFunc(s.Nodes, func(n situation.Node) bool { return n.Kube.Ready }) {
				return wait("you to install a CNI, since addons.cni.type is none")
			}
			gate := installGate(s, addon.Name)
			if !gate.Done {
				return gate
			}
			return wait("its chart to be installed").doing(Install, addon.Name).without(gate.Unchecked != "", gate.Unchecked)
		}
		if unready := addon.Unready(s.Kubernetes); unready != "" {
			return wait("%s", unready)
		}
		return proof(s, addon)
	}}
}

// installGate holds an addon back until the nodes report what it needs.
func installGate(s *situation.Situation, addon string) Verdict {
	switch addon {
	case addons.Longhorn:
		for _, wanted := range s.Spec.StorageNodes() {
			if witness, ok := s.GateWitness(s.Node(wanted.Name)); !ok || !witness.Running("ext-iscsid") {
				return wait("iscsid on %s", wanted.Name)
			}
		}
	case addons.MetalLB:
		pool := s.PoolAddresses()
		probed := slices.ContainsFunc(s.Nodes, func(n situation.Node) bool { return n.HasProbed(pool...) })
		switch {
		case len(s.Strangers(pool...)) > 0:
			return wait("the load balancer pool to be free")
		case !probed && s.AgentsExpected():
			return wait("an ARP probe of the load balancer pool")
		}
		return done().without(!probed, "that no other machine uses the load balancer pool")
	}
	return done()
}

func proof(s *situation.Situation, addon addons.Addon) Verdict {
	if addon.HasProof() && !(Action{Prove, addon.Name}).In(s).Succeeded {
		if addon.Name == addons.Longhorn && !slices.ContainsFunc(s.Nodes, func(n situation.Node) bool { return addons.StorageLabelled(n.Kube) }) {
			return wait("a node with a Longhorn disk")
		}
		return wait("%s", proofOf(addon.Name)).doing(Prove, addon.Name)
	}
	// A node does not hear its own ARP reply, so it takes a second one to ask.
	if addon.Name == addons.Traefik && len(s.Nodes) > 1 {
		address := s.Kubernetes.LoadBalancers[IngressService].Address
		_, announced := s.Announcer(address)
		if !announced && s.AgentsExpected() && slices.Contains(s.PoolAddresses(), address) {
			return wait("a node to answer ARP for %s", address)
		}
	}
	return done()
}

func proofOf(addon string) string {
	switch addon {
	case addons.CertManager:
		return "its webhook to accept a dry run"
	case addons.Longhorn:
		return "a test volume to bind"
	case addons.MetalLB:
		return "its pool and advertisement to be accepted"
	case addons.Traefik:
		return "its address to answer"
	}
	return "proof that it works"
}
