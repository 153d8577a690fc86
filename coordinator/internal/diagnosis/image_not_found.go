package diagnosis

import (
	"fmt"

	"github.com/furrow-dev/furrow/coordinator/internal/finding"
	"github.com/furrow-dev/furrow/coordinator/internal/situation"
)

// ImageNotFound is raised when the VM image does not exist.
const ImageNotFound finding.Code = "ImageNotFound"

func imageNotFound() Rule {
	return Rule{Code: ImageNotFound, Check: func(in Input) []Suspicion {
		image, seenAt := in.image()
		if !image.Known || image.Found || image.Importable {
			return nil
		}
		name := in.Spec.ProviderConfig.Harvester.ImageName
		return []Suspicion{{Finding: finding.Finding{
			Severity: finding.Blocker, Subject: name,
			Summary:  fmt.Sprintf("Harvester has no image %s; %s", name, nearest(image.Nearest)),
			Evidence: []finding.Evidence{finding.Seen(sourceHarvester, seenAt, "no image has that object name or display name")},
			Remedy:   "Set providerConfig.harvester.imageName to an existing image, or leave it out to have Furrow import " + situation.FactoryImage(in.Spec).URL + ".",
		}}}
	}}
}
