package steps

import (
	"strings"

	"github.com/furrow-dev/furrow/coordinator/internal/situation"
)

// removeStep takes away a worker that the spec no longer has. Absence from the spec alone does nothing:
// the step waits for an approval that names the VM's UID.
func removeStep(name, after string) Step {
	return Step{Kind: Remove, Node: name, After: []string{after}, Decide: func(s *situation.Situation) Verdict {
		recorded, vm := s.Record.Nodes[name], s.Harvester.VMs[name]
		_, registered := s.Kubernetes.Nodes[name]
		switch {
		case !s.Harvester.Synced:
			return wait("Harvester to answer")
		case !s.Kubernetes.Answering:
			return wait("the Kubernetes API")
		case !recorded.RemovalApproved && (recorded.VMUID != "" || vm.Ours):
			return wait("an approval")
		case registered && vm.Ours && !vm.Deleting && !Action{Drain, name}.In(s).Succeeded:
			return wait("its pods and volume replicas to move").doing(Drain, name)
		case vm.Ours || hasDisks(s, name):
			return wait("its VM and disks to go").doing(DeleteVM, name)
		case registered || !Action{DeleteNode, name}.In(s).Succeeded:
			return wait("Kubernetes and Longhorn to forget it").doing(DeleteNode, name)
		}
		return done()
	}}
}

func hasDisks(s *situation.Situation, node string) bool {
	for name, claim := range s.Harvester.Claims {
		if claim.Ours && strings.HasPrefix(name, node+"-") {
			return true
		}
	}
	return false
}
