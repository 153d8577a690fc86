package checks

import (
	"strings"

	"github.com/furrow-dev/furrow/coordinator/internal/finding"
	"github.com/furrow-dev/furrow/harvester/inspect"
)

// UpgradeLogVolumeFull is raised when the volume that collects the upgrade's logs has no room left.
const UpgradeLogVolumeFull finding.Code = "UpgradeLogVolumeFull"

func upgradeLogVolumeFull() Check {
	return Check{Code: UpgradeLogVolumeFull, Uses: []string{upgrades, volumes}, Look: func(in Input) []Suspect {
		upgrade, running := in.upgrade()
		return gather(in.Harvester.Volumes, func(v inspect.Volume) *Suspect {
			collects := running && strings.HasPrefix(v.Claim, upgrade.Key()+"-upgradelog")
			if !collects || v.SizeBytes == 0 || v.UsedBytes < v.SizeBytes/100*95 {
				return nil
			}
			return &Suspect{
				Severity: finding.Warning, Subject: v.Claim, Summary: "the upgrade's log volume looks full, so later logs may be lost",
				Facts:  []Fact{fact("Volume "+v.Name, "%d of %d MiB have been written", v.UsedBytes>>20, v.SizeBytes>>20)},
				Remedy: "Download the logs, then enlarge the claim.",
			}
		})
	}}
}
