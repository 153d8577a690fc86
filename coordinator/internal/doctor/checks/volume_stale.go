package checks

import (
	"slices"

	"github.com/furrow-dev/furrow/coordinator/internal/finding"
	"github.com/furrow-dev/furrow/harvester/inspect"
)

// VolumeStale is raised when a volume is attached although nothing uses it.
const VolumeStale finding.Code = "VolumeStale"

func volumeStale() Check {
	return beforeUpgrade(Check{Code: VolumeStale, Uses: []string{volumes}, Look: func(in Input) []Suspect {
		stale := in.volumesWhere(func(v inspect.Volume) bool {
			return v.State == "attached" && !slices.Contains(v.Workloads, "Running") && !slices.Contains(v.Workloads, "Pending")
		})
		return listed(stale, "Longhorn", "attached with no running workload", Suspect{
			Severity: finding.Warning, Subject: "longhorn", Summary: "volumes that nothing uses are attached, and would hold up a drain",
			Remedy: "Detach them, unless a backup or a clone is reading them.",
		})
	}})
}
