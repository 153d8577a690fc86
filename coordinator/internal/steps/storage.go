package steps

import (
	"github.com/furrow-dev/furrow/coordinator/internal/addons"
	"github.com/furrow-dev/furrow/coordinator/internal/situation"
	"github.com/furrow-dev/furrow/coordinator/internal/spec"
)

// storageStep lets Longhorn use a node's disks. Without the gate Longhorn would write to the empty
// mount point, which is on the system disk.
func storageStep(wanted spec.Node) Step {
	return Step{Kind: Storage, Node: wanted.Name, After: []string{Join.Of(wanted.Name)}, Decide: func(s *situation.Situation) Verdict {
		node := s.Node(wanted.Name)
		if addons.StorageLabelled(node.Kube) {
			return done()
		}
		witness, ok := s.GateWitness(node)
		if !ok {
			return wait("a report of its volumes")
		}
		for _, volume := range node.DataVolumes() {
			if volume.State != situation.VolumeMountedFit {
				return wait("its data volume: %s", volume.Problem())
			}
		}
		return wait("its Longhorn label").doing(LabelStorage, node.Name).
			without(witness.Source != situation.SourceAgent && len(node.Volumes) > 0, "that its data volumes are writable and have room")
	}}
}
