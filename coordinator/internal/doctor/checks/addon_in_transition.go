package checks

import (
	"maps"
	"slices"

	"github.com/furrow-dev/furrow/coordinator/internal/finding"
)

// AddonInTransition is raised when one of Harvester's addons is neither deployed nor disabled.
const AddonInTransition finding.Code = "AddonInTransition"

func addonInTransition() Check {
	return beforeUpgrade(Check{Code: AddonInTransition, Uses: []string{addons}, Look: func(in Input) []Suspect {
		return gather(slices.Sorted(maps.Keys(in.Harvester.UnsettledAddons)), func(addon string) *Suspect {
			return &Suspect{
				Subject: addon, Summary: "Harvester refuses an upgrade until the addon has settled", WaitingHelps: true,
				Facts:  []Fact{fact("Addon "+addon, "it is %s", in.Harvester.UnsettledAddons[addon])},
				Remedy: "If it lasts, read the log of the addon's helm-install or helm-delete job.",
			}
		})
	}})
}
