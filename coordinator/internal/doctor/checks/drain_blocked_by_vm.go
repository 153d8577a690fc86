package checks

import (
	"cmp"

	"github.com/furrow-dev/furrow/coordinator/internal/finding"
	"github.com/furrow-dev/furrow/harvester/inspect"
)

// DrainBlockedByVM is raised when a host stays Pre-draining because a VM cannot leave it.
const DrainBlockedByVM finding.Code = "DrainBlockedByVM"

func drainBlockedByVM() Check {
	return Check{Code: DrainBlockedByVM, HoldOff: drainHoldOff, Uses: []string{upgrades, jobs, vms, instances}, Look: func(in Input) []Suspect {
		return gather(in.hostsIn("Pre-draining"), func(host inspect.HostUpgrade) *Suspect {
			facts := []Fact{in.hostFact(host)}
			for _, vm := range in.Harvester.VMs {
				why := cmp.Or(vm.Pinned, vm.Risk)
				if vm.MigrationFailed {
					why = cmp.Or(vm.Pinned, "its last migration failed")
				}
				if vm.Running && vm.Host == host.Name && why != "" {
					facts = append(facts, fact("VM "+vm.Key(), "it still runs there, and %s", why))
				}
			}
			if len(facts) == 1 {
				return nil
			}
			return &Suspect{
				Subject: host.Name, Since: host.Since, Facts: facts, Summary: "the drain waits for VMs that do not migrate",
				Remedy: "Shut those VMs down, and start them once the host is upgraded. Do not restart the upgrade.",
			}
		})
	}}
}
