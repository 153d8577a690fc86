package steps

import (
	"cmp"
	"strings"
	"time"

	"github.com/furrow-dev/furrow/coordinator/internal/situation"
	"github.com/furrow-dev/furrow/coordinator/internal/spec"
	"github.com/furrow-dev/furrow/coordinator/internal/talos"
)

const (
	apiServerPod = "kube-apiserver"
	// soak is how long a node must be watched after a live change: the signals of one that it broke take
	// some seconds to fail.
	soak = 12 * time.Second
)

// apiServerStep upgrades a control plane's API server alone.
func apiServerStep(wanted spec.Node) Step {
	return rollStep(APIServer, wanted, func(r roll) Verdict {
		switch {
		case r.runsKubernetes(apiServerPod):
			return r.back()
		case r.succeeded(SetAPIServer):
			return away("its API server does not run %s", r.Spec.Kubernetes.Version)
		}
		if gate := r.gate(); !gate.Done {
			return gate
		}
		return wait("the node to take its new API server").doing(SetAPIServer, r.node.Name)
	})
}

// reconfigureStep gives a node the config that the spec now makes, with a reboot only if Talos asks for one.
func reconfigureStep(wanted spec.Node) Step {
	return rollStep(Reconfigure, wanted, func(r roll) Verdict {
		live := Action{ApplyLive, r.node.Name}
		switch {
		case r.succeeded(ApplyLive):
			return r.reconfigured()
		case live.In(r.Situation).Reason == talos.NeedsReboot:
			// After the reboot the live change finds nothing left to do, and succeeds.
			verdict := r.restarting(ApplyAndReboot, "reboot into its new config")
			if r.restart.Count > 0 {
				verdict = verdict.doing(ApplyLive, r.node.Name)
			}
			return verdict
		case r.restart.Count > 0:
			return away("%s", cmp.Or(r.Ailment(r.node), "its config is unchecked")).doing(ApplyLive, r.node.Name)
		}
		if gate := r.gate(); !gate.Done {
			return gate
		}
		return wait("the node to take its new config").doing(ApplyLive, r.node.Name)
	})
}

func (r roll) reconfigured() Verdict {
	if version := r.Spec.Kubernetes.Version; due(r.Record, Manifests.Name()) && !r.Record.Done(Manifests.Name()) {
		if r.node.Kube.KubeletVersion != "v"+version {
			return away("its kubelet does not run %s", version)
		}
		for _, name := range []string{"kube-controller-manager", "kube-scheduler"} {
			if r.node.IsControlPlane() && !r.runsKubernetes(name) {
				return away("its %s does not run %s", name, version)
			}
		}
	}
	if r.Healthy(r.node) && r.Age(r.node.ReconfiguredAt) < soak {
		return wait("the node to stay healthy with its new config")
	}
	return r.back()
}

// runsKubernetes reports whether a control plane's static pod is ready at the spec's version.
func (r roll) runsKubernetes(name string) bool {
	pod, _ := r.StaticPod(name, r.node.Name)
	image, _, _ := strings.Cut(pod.StaticImage, "@")
	return pod.Ready && strings.HasSuffix(image, ":v"+r.Spec.Kubernetes.Version)
}

// manifestsStep updates what Talos installs once and then leaves alone, such as kube-proxy and CoreDNS.
func manifestsStep() Step {
	return Step{Kind: Manifests, Decide: func(s *situation.Situation) Verdict {
		if !succeeded(s, Manifests.Name(), Action{Verb: SyncManifests}) {
			return wait("Talos's own manifests to be applied").doing(SyncManifests, "")
		}
		return done()
	}}
}
