package diagnosis

import (
	"github.com/furrow-dev/furrow/coordinator/internal/addons"
	"github.com/furrow-dev/furrow/coordinator/internal/finding"
)

// AddonUpgradeUnsupported is raised when a release cannot go from the version that runs to the file's.
const AddonUpgradeUnsupported finding.Code = "AddonUpgradeUnsupported"

func addonUpgradeUnsupported() Rule {
	return Rule{Code: AddonUpgradeUnsupported, Check: func(in Input) []Suspicion {
		var found []Suspicion
		for _, failed := range in.failedCharts(addons.ReasonUnsupportedJump) {
			found = append(found, Suspicion{Scope: failed.addon.Name, Finding: finding.Finding{
				Severity: finding.Blocker, Subject: failed.addon.Name,
				Summary:  "the release cannot go to " + failed.addon.Origin() + ", and was left as it is",
				Evidence: []finding.Evidence{finding.Seen("helm", failed.EndedAt, "%s", failed.Error)},
				Remedy:   "Give " + keyOf(failed.addon) + " the version that runs, or one of the next minor release.",
			}})
		}
		return found
	}}
}
