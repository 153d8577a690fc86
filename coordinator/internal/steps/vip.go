package steps

import (
	"github.com/furrow-dev/furrow/coordinator/internal/addons"
	"github.com/furrow-dev/furrow/coordinator/internal/situation"
	"github.com/furrow-dev/furrow/coordinator/internal/spec"
)

// vipStepFor has kube-vip hold the VIP if the graph has that addon, and Talos otherwise.
func vipStepFor(g Graph) Step {
	kubeVIP, _ := g.Addon(addons.KubeVIP)
	return vipStep(kubeVIP)
}

// vipStep brings the VIP up. Other nodes join through it, so it never waits for them.
func vipStep(kubeVIP addons.Addon) Step {
	return Step{Kind: VIP, After: []string{Etcd.Name()}, Decide: func(s *situation.Situation) Verdict {
		vip := s.Spec.Network.VIP
		// A DaemonSet's agents come later than the VIP.
		agentsExpected := s.Spec.Agent.Mode == spec.StaticPod && s.AgentsExpected()
		holders := s.VIPHolders()
		switch {
		case len(s.Strangers(vip)) > 0:
			return wait("the VIP to be free")
		case !s.Kubernetes.Answering:
			return wait("the Kubernetes API")
		case s.Spec.Network.VIPMode == spec.KubeVIP && !kubeVIP.Installed(s.Kubernetes):
			return wait("kube-vip to be installed").doing(Install, kubeVIP.Name)
		case len(holders) == 0:
			return wait("a control plane to claim %s", vip)
		case len(holders) > 1:
			return wait("all but one node to give up %s", vip)
		case agentsExpected && !holders[0].HasProbed(vip):
			return wait("the agent of %s", holders[0].Name)
		case !Action{Verb: ProbeVIP}.In(s).Succeeded:
			return wait("%s to serve our certificate", vip).doing(ProbeVIP, "")
		}
		if again := reapplied(s, kubeVIP); !again.Done {
			return again
		}
		return done().without(!holders[0].HasProbed(vip), "that no other machine answers for the VIP")
	}}
}
