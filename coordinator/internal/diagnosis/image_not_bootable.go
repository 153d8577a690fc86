package diagnosis

import (
	"cmp"
	"fmt"

	"github.com/furrow-dev/furrow/coordinator/internal/finding"
	"github.com/furrow-dev/furrow/coordinator/internal/spec"
)

// ImageNotBootable is raised for an image that is no bootable disk.
const ImageNotBootable finding.Code = "ImageNotBootable"

// fullSchematic has iscsi-tools, qemu-guest-agent and util-linux-tools.
const fullSchematic = "88d1f7a5c4f1d3aba7df787c448c1d3d008ed29cfb34af53fa0df4336a56040b"

// imageURL is where the Image Factory serves the disk image that the spec needs.
func imageURL(talos spec.Talos) string {
	return fmt.Sprintf("https://factory.talos.dev/image/%s/%s/metal-amd64.qcow2", cmp.Or(talos.Schematic, fullSchematic), talos.Version)
}

func imageNotBootable() Rule {
	return Rule{Code: ImageNotBootable, Check: func(in Input) []Suspicion {
		image, seenAt := in.image()
		if !image.ISO && !image.Compressed {
			return nil
		}
		summary := "the image is a compressed file, which Harvester does not unpack: a VM made from it never boots"
		if image.ISO {
			summary = "the image is an installer ISO, and the VMs need a disk image"
		}
		return []Suspicion{{Finding: finding.Finding{
			Severity: finding.Blocker, Subject: image.Name, Summary: summary,
			Evidence: []finding.Evidence{finding.Seen(sourceHarvester, seenAt, "%s", image.Evidence)},
			Remedy:   "Import " + imageURL(in.Spec.Talos) + ", and set providerConfig.harvester.imageName to it.",
		}}}
	}}
}
