package checks

import (
	"github.com/furrow-dev/furrow/coordinator/internal/finding"
	"github.com/furrow-dev/furrow/harvester/inspect"
)

// VolumeSingleReplica is raised when a volume would be unavailable while its host is upgraded.
const VolumeSingleReplica finding.Code = "VolumeSingleReplica"

func volumeSingleReplica() Check {
	return beforeUpgrade(Check{Code: VolumeSingleReplica, Uses: []string{nodes, volumes}, Look: func(in Input) []Suspect {
		single := in.volumesWhere(func(v inspect.Volume) bool { return v.WantedReplicas == 1 && len(in.Nodes) > 1 })
		return listed(single, "Longhorn", "one replica", Suspect{
			Subject: "longhorn", Summary: "Harvester refuses an upgrade while a volume has a single replica",
			Remedy: "Raise each to 2 replicas or more.",
		})
	}})
}
