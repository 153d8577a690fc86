package steps

import (
	"cmp"

	"github.com/furrow-dev/furrow/coordinator/internal/situation"
	"github.com/furrow-dev/furrow/coordinator/internal/spec"
)

func vmStep(wanted spec.Node) Step {
	return Step{Kind: VM, Node: wanted.Name, After: []string{Preflight.Name()}, Decide: func(s *situation.Situation) Verdict {
		node := s.Node(wanted.Name)
		switch {
		case !s.Harvester.Synced:
			return wait("Harvester to answer")
		case !node.HasVM && s.Harvester.Image.Importable && !s.Harvester.Image.Imported:
			// The image may have been deleted, or another chosen, since preflight.
			return awaitImage(s.Harvester.Image)
		case !node.HasVM:
			return wait("the VM to be created").doing(CreateVM, node.Name)
		case !node.VM.Ours || node.VM.Deleting:
			return wait("the name %s to be free", node.Name)
		case !node.VM.Running:
			return wait("the VM to run (%s)", cmp.Or(node.VM.Status, "created"))
		}
		return done()
	}}
}
