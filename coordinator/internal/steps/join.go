package steps

import (
	"github.com/furrow-dev/furrow/coordinator/internal/addons"
	"github.com/furrow-dev/furrow/coordinator/internal/situation"
	"github.com/furrow-dev/furrow/coordinator/internal/snapshot"
	"github.com/furrow-dev/furrow/coordinator/internal/spec"
)

func joinStep(wanted spec.Node) Step {
	after := []string{Config.Of(wanted.Name), Etcd.Name(), VIP.Name(), Agents.Name()}
	return Step{Kind: Join, Node: wanted.Name, After: after, Decide: func(s *situation.Situation) Verdict {
		node := s.Node(wanted.Name)
		if node.IsControlPlane() {
			if verdict := joinEtcd(s, node); !verdict.Done {
				return verdict
			}
		}
		switch {
		case !node.Registered:
			return wait("its kubelet to register")
		case !node.Agent.Connected && s.AgentsExpected():
			return wait("its agent")
		case !node.Kube.Ready && s.Record.Done(addons.Cilium): // no node can be Ready before that
			return wait("its Node to be Ready")
		}
		return done()
	}}
}

func joinEtcd(s *situation.Situation, node situation.Node) Verdict {
	member, listed := s.EtcdMember(node.Name)
	switch {
	case s.Votes(node):
		return done()
	case listed && member.Learner:
		return wait("its etcd member to catch up and vote")
	case node.Answers(snapshot.TalosOurs) && node.Talos.Services["etcd"].State == "Failed" && !node.Talos.Etcd.HasData:
		// Talos stops trying to join after 30 minutes, and starts again only on a reboot.
		return wait("a reboot, since its etcd gave up joining").doing(Reboot, node.Name)
	}
	return wait("its etcd member to join")
}
