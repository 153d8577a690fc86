package checks

import (
	"slices"

	"github.com/furrow-dev/furrow/coordinator/internal/finding"
)

// BackupActive is raised when a VM backup is running or may start, as one can block a migration.
const BackupActive finding.Code = "BackupActive"

func backupActive() Check {
	return beforeUpgrade(Check{Code: BackupActive, Uses: []string{backups, schedules}, Look: func(in Input) []Suspect {
		return slices.Concat(
			listed(in.Harvester.Backups, "VirtualMachineBackups", "running", Suspect{
				Subject: "backups", Summary: "Harvester refuses an upgrade while a backup runs", WaitingHelps: true,
				Remedy: "Let them finish, or delete one that is stuck.",
			}),
			listed(in.Harvester.Schedules, "ScheduleVMBackups", "not suspended", Suspect{
				Subject: "schedules", Summary: "Harvester refuses an upgrade while a backup schedule is active",
				Remedy: "Suspend them just before upgrading, and resume them afterwards.",
			}))
	}})
}
