package checks

import (
	"slices"

	"github.com/furrow-dev/furrow/coordinator/internal/finding"
	"github.com/furrow-dev/furrow/harvester/inspect"
)

// StaleMigration is raised when a VM cannot start because Longhorn thinks that its volume is still migrating.
const StaleMigration finding.Code = "StaleMigration"

func staleMigration() Check {
	return Check{Code: StaleMigration, HoldOff: startHoldOff, Uses: []string{vms, volumes}, Look: func(in Input) []Suspect {
		return gather(in.Harvester.Volumes, func(v inspect.Volume) *Suspect {
			if v.StaleMigration == "" {
				return nil
			}
			i := slices.IndexFunc(in.Harvester.VMs, func(vm inspect.VM) bool { return vm.Status == "Starting" && slices.Contains(vm.Claims, v.Claim) })
			if i < 0 {
				return nil
			}
			vm := in.Harvester.VMs[i]
			return &Suspect{
				Subject: vm.Key(), Scope: vm.Key(), Since: vm.Trouble.Since, Summary: "the VM stays Starting behind a migration that has ended",
				Facts:  []Fact{fact("Volume "+v.Name, "status.currentMigrationNodeID is %s, but spec.migrationNodeID is empty", v.StaleMigration)},
				Remedy: "Stop the VM, clear status.currentMigrationNodeID of Longhorn volume " + v.Name + ", and start the VM.",
			}
		})
	}}
}
