package checks

import (
	"github.com/furrow-dev/furrow/coordinator/internal/doctor/survey"
	"github.com/furrow-dev/furrow/coordinator/internal/finding"
)

// ImporterOutOfMemory is raised when the importer of the upgrade's image is killed for its memory use.
const ImporterOutOfMemory finding.Code = "ImporterOutOfMemory"

func importerOutOfMemory() Check {
	return Check{Code: ImporterOutOfMemory, Uses: []string{upgrades, pods}, Look: func(in Input) []Suspect {
		if upgrade, _ := in.upgrade(); upgrade.Conditions.Get("ImageReady").Status != "Unknown" {
			return nil
		}
		return gather(in.importers(), func(pod survey.Pod) *Suspect {
			// After the kill, what is left in the volume makes every later run fail for lack of room.
			if !pod.OutOfMemory && !mentions(pod.Problem, "a larger pvc is required") {
				return nil
			}
			return &Suspect{
				Subject: pod.Key(), Summary: "the importer of the upgrade's image ran out of memory, and does not recover",
				Facts: podFacts([]survey.Pod{pod}),
				Remedy: "Stop the upgrade, raise the importer's memory limit in the harvester ManagedChart's CDI values, " +
					"and start it again. The volume's size and the scratch class are not at fault.",
			}
		})
	}}
}
