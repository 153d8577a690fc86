package diagnosis

import (
	"github.com/furrow-dev/furrow/coordinator/internal/finding"
	"github.com/furrow-dev/furrow/coordinator/internal/situation"
	"github.com/furrow-dev/furrow/coordinator/internal/spec"
	"github.com/furrow-dev/furrow/harvester"
)

// ImageNotBootable is raised for an image that is no bootable disk, or would boot without its address.
const ImageNotBootable finding.Code = "ImageNotBootable"

// fullSchematic has every extension that the nodes need.
const fullSchematic = harvester.DefaultSchematic

// imageURL is where the Image Factory serves the disk image of that release and schematic.
func imageURL(talos spec.Talos) string { return situation.FactoryImage(spec.Spec{Talos: talos}).URL }

func imageNotBootable() Rule {
	return Rule{Code: ImageNotBootable, Check: func(in Input) []Suspicion {
		image, seenAt := in.image()
		var summary string
		switch {
		case image.ISO:
			summary = "the image is an installer ISO, and the VMs need a disk image"
		case image.Compressed:
			summary = "the image is a compressed file, which Harvester does not unpack: a VM made from it never boots"
		case in.IgnoresAddress(image):
			summary = "the image is Talos for metal, which does not read a static address from its VM: that takes the nocloud image"
			image.Evidence = "it comes from " + image.URL
		default:
			return nil
		}
		return []Suspicion{{Finding: finding.Finding{
			Severity: finding.Blocker, Subject: image.Name, Summary: summary,
			Evidence: []finding.Evidence{finding.Seen(sourceHarvester, seenAt, "%s", image.Evidence)},
			Remedy:   "Import " + situation.FactoryImage(in.Spec).URL + ", and set providerConfig.harvester.imageName to it. Without that key, Furrow imports it.",
		}}}
	}}
}
