package checks

import (
	"maps"
	"slices"

	"github.com/furrow-dev/furrow/coordinator/internal/finding"
)

// ImageCopiesLow is raised when Longhorn may keep an image on one host alone.
const ImageCopiesLow finding.Code = "ImageCopiesLow"

func imageCopiesLow() Check {
	return beforeUpgrade(Check{Code: ImageCopiesLow, Uses: []string{nodes, backingImages}, Look: func(in Input) []Suspect {
		copies := in.Harvester.ImageCopies
		low := slices.DeleteFunc(slices.Sorted(maps.Keys(copies)), func(image string) bool {
			return copies[image] >= min(2, in.storageHosts())
		})
		return listed(low, "Longhorn", "spec.minNumberOfCopies is too low", Suspect{
			Severity: finding.Warning, Subject: "longhorn", Summary: "backing images may be out of reach while their one host is upgraded",
			Remedy: "Raise spec.minNumberOfCopies of each BackingImage to 3, or to the number of hosts.",
		})
	}})
}
