package steps

import (
	"fmt"

	"github.com/furrow-dev/furrow/coordinator/internal/record"
	"github.com/furrow-dev/furrow/coordinator/internal/situation"
	"github.com/furrow-dev/furrow/coordinator/internal/spec"
)

// removeStep takes away a node that the spec no longer has. Absence from the spec alone does nothing:
// the step waits for an approval that names the VM's UID.
func removeStep(name string) Step {
	return Step{Kind: Remove, Node: name, Decide: func(s *situation.Situation) Verdict {
		recorded := s.Record.Nodes[name]
		if s.Harvester.Synced && !recorded.RemovalApproved && (recorded.VMUID != "" || s.Harvester.VMs[name].Ours) {
			return wait("an approval")
		}
		return retire(s, Remove.Of(name), name)
	}}
}

// replaceStep retires a node's incarnation. Once it is done the node's other steps reopen, for the next.
func replaceStep(wanted spec.Node) Step {
	return Step{Kind: Replace, Node: wanted.Name, Decide: func(s *situation.Situation) Verdict {
		return retire(s, Replace.Of(wanted.Name), wanted.Name)
	}}
}

// retire empties a node, takes it out of etcd, and deletes its VM, its disks and its Node.
func retire(s *situation.Situation, step, name string) Verdict {
	vm := s.Harvester.VMs[name]
	_, registered := s.Kubernetes.Nodes[name]
	staying, deleting := s.Disks(name)
	switch {
	case !s.Harvester.Synced:
		return wait("Harvester to answer")
	case !s.Kubernetes.Answering:
		return wait("the Kubernetes API")
	case s.Record.Nodes[name].Replacing == record.Vanished:
	case vm.Ours && !vm.Deleting || !vm.Ours && staying > 0:
		if verdict := vacate(s, step, name); !verdict.Done {
			return verdict
		}
		return wait("its VM and disks to go").doing(DeleteVM, name)
	case vm.Ours || deleting > 0:
		return wait("its VM and disks to go").doing(DeleteVM, name)
	}
	if registered || !succeeded(s, step, Action{DeleteNode, name}) {
		return wait("etcd, Kubernetes and Longhorn to forget it").doing(DeleteNode, name)
	}
	return done()
}

// vacate is done when the cluster no longer needs the node. One with no Node is drained too, since its
// disks may still hold a volume's last replica.
func vacate(s *situation.Situation, step, name string) Verdict {
	controlPlane := s.Record.IsControlPlane(name)
	if controlPlane && succeeded(s, step, Action{LeaveEtcd, name}) {
		return done()
	}
	if awaited := retireGate(s, name); awaited != "" {
		return wait("%s", awaited)
	}
	switch {
	case !succeeded(s, step, Action{Drain, name}):
		return wait("its pods and volume replicas to move").doing(Drain, name)
	case controlPlane:
		return wait("its etcd member to leave").doing(LeaveEtcd, name)
	}
	return done()
}

// retireGate names what must come first. A node that still works waits for its turn, and for every
// other control plane. A dead one is no loss, and may be what keeps the others from healing.
func retireGate(s *situation.Situation, name string) string {
	if Lifeless(s, name) {
		return ""
	}
	earlier := true
	for _, other := range s.Nodes {
		switch {
		case other.Name == name:
			earlier = false
		case other.Record.Replacing != "" && (earlier || Lifeless(s, other.Name)):
			return other.Name + " to be replaced first"
		case other.Record.Replacing == "" && other.Record.Incarnation > 1 && !s.Record.Done(Join.Of(other.Name)) && s.Record.Done(Join.Of(name)):
			return other.Name + " to join first"
		}
	}
	if other, ailing := s.Ailing(s.ControlPlanes(), name); ailing {
		return fmt.Sprintf("%s to be healthy (%s)", other.Name, s.Ailment(other))
	}
	return ""
}

// Lifeless reports whether a node does no work that a drain could move: its VM does not run, or neither
// Kubernetes nor its agent hears from it.
func Lifeless(s *situation.Situation, name string) bool {
	return !s.Harvester.VMs[name].Running || !s.Kubernetes.Nodes[name].Ready && !s.Node(name).Agent.Connected
}

// succeeded reports whether the action has succeeded since the step began. An earlier step may have
// asked for the same one.
func succeeded(s *situation.Situation, step string, action Action) bool {
	began, attempt := s.Record.Steps[step].StartedAt, action.In(s)
	return attempt.Succeeded && !began.IsZero() && attempt.EndedAt.After(began)
}
