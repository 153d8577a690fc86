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
	// Kinds label metrics and choose deadlines, so a user's names must not add to them.
	kind := Kind(addon.Name)
	if addon.User {
		kind = Addon
	}
	return Step{Kind: kind, Named: addon.Name, After: after, Decide: func(s *situation.Situation) Verdict {
		if !s.Kubernetes.Answering {
			return wait("the Kubernetes API")
		}
		if !installed(s, addon) {
			return installation(s, addon)
		}
		// A user's workloads may be of any sort, such as updated only on deletion, so only Prove judges them.
		if unready := addon.Unready(s.Kubernetes); unready != "" && !addon.User {
			return wait("%s", unready)
		}
		return proof(s, addon)
	}}
}

// installed reports whether Install has nothing more to write. The cluster shows that only of a release
// whose last revision is Furrow's.
func installed(s *situation.Situation, addon addons.Addon) bool {
	attempt, release := Action{Install, addon.Name}.In(s), s.Kubernetes.Releases[addon.Key()]
	if !addon.IsChart() {
		return attempt.Succeeded
	}
	leftToFlux := attempt.Reason == addons.ReasonFluxOwns || attempt.Succeeded && release.Revision > 0 && release.Digest == ""
	return leftToFlux || addon.Installed(s.Kubernetes)
}

func installation(s *situation.Situation, addon addons.Addon) Verdict {
	// One of the user's addons may be that CNI.
	if s.Spec.Addons.CNI.Type == spec.None && !addon.User && !slices.ContainsFunc(s.Nodes, func(n situation.Node) bool { return n.Kube.Ready }) {
		return wait("you to install a CNI, since addons.cni.type is none")
	}
	gate := installGate(s, addon.Name)
	switch {
	case !gate.Done:
		return gate
	case !addon.IsChart():
		return wait("its objects to be applied").doing(Install, addon.Name)
	}
	return wait("its chart to be installed").doing(Install, addon.Name).without(gate.Unchecked != "", gate.Unchecked)
}

// AddonChanged reports whether the addon has run in another form, whose pods prove nothing of this one.
func AddonChanged(s *situation.Situation, addon addons.Addon) bool {
	if addon.Name == addons.KubeVIP {
		// No node joins before the VIP's step has finished once.
		return slices.ContainsFunc(s.Nodes, func(n situation.Node) bool { return s.Record.Done(Join.Of(n.Name)) })
	}
	return s.Kubernetes.Releases[addon.Key()].Revision > 1
}

// reapplied takes a change of kube-vip to a cluster whose VIP is up.
func reapplied(s *situation.Situation, kubeVIP addons.Addon) Verdict {
	switch {
	case kubeVIP.Name == "" || !AddonChanged(s, kubeVIP):
		return done()
	case !installed(s, kubeVIP):
		return installation(s, kubeVIP)
	}
	return proof(s, kubeVIP)
}

// installGate holds an addon back until what it needs is known.
func installGate(s *situation.Situation, addon string) Verdict {
	switch addon {
	case addons.Longhorn:
		for _, wanted := range s.StorageNodes() {
			if witness, ok := s.GateWitness(s.Node(wanted.Name)); !ok || !witness.Running("ext-iscsid") {
				return wait("iscsid on %s", wanted.Name)
			}
		}
	case addons.ButlerProvider:
		if s.Harvester.Image.Name == "" && s.Spec.ProviderConfig.Harvester.ImageName == "" {
			return wait("Harvester to name the Talos image")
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
	if attempt := (Action{Prove, addon.Name}).In(s); (addon.HasProof() || AddonChanged(s, addon)) && !attempt.Succeeded {
		if attempt.Reason == addons.ReasonNotReady {
			return wait("%s", attempt.Error).doing(Prove, addon.Name)
		}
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
	case addons.Flux:
		return "Flux to be ready"
	}
	return "proof that it works"
}
