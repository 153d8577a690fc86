package checks

import (
	"cmp"

	"github.com/furrow-dev/furrow/coordinator/internal/finding"
	"github.com/furrow-dev/furrow/harvester/inspect"
)

// VMNotMigratable is raised when a running VM could not leave its host for an upgrade.
const VMNotMigratable finding.Code = "VMNotMigratable"

func vmNotMigratable() Check {
	return beforeUpgrade(Check{Code: VMNotMigratable, Uses: []string{nodes, settings, vms, instances}, Look: func(in Input) []Suspect {
		// In both cases the upgrade stops such VMs by itself.
		if in.storageHosts() < 2 || in.Harvester.RestoresVMs {
			return nil
		}
		return gather(in.Harvester.VMs, func(vm inspect.VM) *Suspect {
			why := cmp.Or(vm.Pinned, vm.StaleHotplug, vm.Risk)
			if why == "" {
				return nil
			}
			s := &Suspect{
				Subject: vm.Key(), Summary: "the VM stands in the way of an upgrade", Facts: []Fact{fact("VM "+vm.Key(), "%s", why)},
				Remedy: "Remove the cause, stop the VM before upgrading, or turn on restoreVM in the upgrade-config setting.",
			}
			if why == vm.Risk {
				s.Severity, s.Summary = finding.Warning, "the VM may fail to migrate during an upgrade"
			}
			return s
		})
	}})
}
