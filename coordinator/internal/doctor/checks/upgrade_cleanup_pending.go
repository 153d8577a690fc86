package checks

import (
	"github.com/furrow-dev/furrow/coordinator/internal/finding"
	"github.com/furrow-dev/furrow/harvester/inspect"
)

// UpgradeCleanupPending is raised while an earlier upgrade has not been cleaned up after.
const UpgradeCleanupPending finding.Code = "UpgradeCleanupPending"

func upgradeCleanupPending() Check {
	return beforeUpgrade(Check{Code: UpgradeCleanupPending, Look: func(in Input) []Suspect {
		return gather(in.Harvester.Upgrades, func(u inspect.Upgrade) *Suspect {
			if !u.CleaningUp {
				return nil
			}
			return &Suspect{
				Subject: u.Key(), Summary: "Harvester refuses a new upgrade until this one's cleanup ends", WaitingHelps: true,
				Facts:  []Fact{fact("Upgrade "+u.Key(), "its cleanup is Pending")},
				Remedy: "If it lasts, read the log of Deployment harvester in harvester-system.",
			}
		})
	}})
}
