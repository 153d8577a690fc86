package checks

import (
	"time"

	"github.com/furrow-dev/furrow/coordinator/internal/finding"
	"github.com/furrow-dev/furrow/harvester/inspect"
)

// ImageNotBootable is raised when a node's VM boots from an installer ISO or a compressed file.
const ImageNotBootable finding.Code = "ImageNotBootable"

func imageNotBootable() Check {
	return Check{Code: ImageNotBootable, Uses: []string{vms, instances, images, claims}, Look: func(in Input) []Suspect {
		return gather(in.addresslessVMs(), func(vm inspect.VM) *Suspect {
			image := vm.Image
			// A guest agent shows that an operating system runs, whatever the image is called.
			if vm.GuestAgent || (!image.ISO && !image.Compressed) {
				return nil
			}
			s := silentSuspect(vm)
			s.Since = time.Time{}
			s.Summary = "the VM boots a compressed file, which Harvester does not unpack"
			if image.ISO {
				s.Summary = "the VM boots an installer ISO, which waits at its menu and never runs cloud-init"
			}
			s.Facts = append(s.Facts, fact("VirtualMachineImage "+image.Name, "%s", image.Evidence))
			s.Remedy = "Import an uncompressed cloud image (.qcow2 or .img), make it the pool's image, and let the VMs be replaced."
			return s
		})
	}}
}
