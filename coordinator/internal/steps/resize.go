package steps

import "github.com/furrow-dev/furrow/coordinator/internal/spec"

// resizeStep gives a node's VM the size that the spec asks for. The definition changes first, so that
// a lack of room shows before the node is disturbed.
func resizeStep(wanted spec.Node) Step {
	return rollStep(Resize, wanted, func(r roll) Verdict {
		switch vm, machine := r.node.VM, r.node.Machine(); {
		case !r.Harvester.Synced || !vm.Ours:
			return wait("Harvester to show its VM")
		case !vm.Defined(machine):
			return wait("Harvester to take the new size").doing(ResizeVM, r.node.Name)
		case vm.Runs(machine):
			return r.back()
		}
		return r.restarting(RestartVM, "restart with its new size")
	})
}
