package steps

import (
	"github.com/furrow-dev/furrow/coordinator/internal/situation"
	"github.com/furrow-dev/furrow/harvester"
)

// The in-cluster coordinator's place in Kubernetes.
const (
	Namespace = "furrow-system"
	// CoordinatorWorkload is the key of its DaemonSet in the Snapshot.
	CoordinatorWorkload = Namespace + "/furrow"
	// EpochVariable, in its environment, holds the Lease's epoch when it was deployed.
	EpochVariable = "FURROW_DEPLOYED_AT"
)

// pivotStep starts the coordinator in the cluster as a standby, and hands over once it has proved
// that it reaches all that an owner needs.
func pivotStep(earlier []string) Step {
	return Step{Kind: Pivot, After: earlier, Decide: func(s *situation.Situation) Verdict {
		if s.Record.Owner == harvester.OwnerCluster {
			return done()
		}
		if awaited := pivotGate(s); awaited != "" {
			return wait("%s", awaited)
		}
		if !(Action{Verb: DeployStandby}).In(s).Succeeded {
			return wait("the standby coordinator to be deployed").doing(DeployStandby, "")
		}
		pods := s.Kubernetes.Workloads[CoordinatorWorkload]
		switch wanted := len(s.ControlPlanes()); {
		case !pods.Current || pods.Ready < wanted:
			return wait("the coordinator's pods (%d of %d ready)", pods.Ready, wanted)
		case !s.Standby.Answering || s.Standby.DeployedAt != s.Record.Epoch:
			return wait("the standby to answer")
		case len(s.Standby.Unreached) > 0:
			return wait("the standby to reach %s", s.Standby.Unreached[0].What)
		}
		return wait("ownership to change").doing(HandOver, "")
	}}
}

// pivotGate names what the standby could not do without, or is empty.
func pivotGate(s *situation.Situation) string {
	switch {
	case s.Local.ExecPlugin:
		return "Harvester credentials that work in the cluster"
	case s.CutOff():
		return "a registry that the nodes can reach"
	case s.Record.Images.Coordinator == "" || s.Record.Epoch == 0:
		return "the coordinator's image"
	}
	for _, node := range s.Nodes {
		if !node.Kube.Ready {
			return node.Name + " to be Ready"
		}
		if !node.Agent.Connected {
			return "the agent of " + node.Name
		}
		if !agentCurrent(s, node) {
			return node.Name + " to run this Furrow's agent"
		}
	}
	return ""
}
