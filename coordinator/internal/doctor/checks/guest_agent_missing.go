package checks

import (
	"github.com/furrow-dev/furrow/coordinator/internal/finding"
	"github.com/furrow-dev/furrow/harvester/inspect"
)

// GuestAgentMissing is raised when a node's VM has an address, but no guest agent to report it.
const GuestAgentMissing finding.Code = "GuestAgentMissing"

func guestAgentMissing() Check {
	return Check{
		Code: GuestAgentMissing, HoldOff: startHoldOff, CausedBy: []finding.Code{ImageNotBootable}, Uses: []string{vms, instances, leases},
		Look: func(in Input) []Suspect {
			return gather(in.addresslessVMs(), func(vm inspect.VM) *Suspect {
				if vm.GuestAgent || vm.Allocated == "" {
					return nil
				}
				s := silentSuspect(vm)
				s.Summary = "DHCP holds an address for the VM, but no guest agent reports it, so the provisioner never learns it"
				s.Facts = append(s.Facts, fact("Harvester's managed DHCP", "%s is allocated to it", vm.Allocated))
				s.Remedy = "Use an image that has qemu-guest-agent, or let cloud-init reach a package mirror to install it. " +
					"If " + vm.Allocated + " does not answer a ping, the guest has not booted: open its console."
				return s
			})
		},
	}
}
