package checks

import (
	"github.com/furrow-dev/furrow/coordinator/internal/finding"
	"github.com/furrow-dev/furrow/harvester/inspect"
)

// NoAddress is raised when a node's VM runs but has been given no address.
const NoAddress finding.Code = "NoAddress"

func noAddress() Check {
	return Check{
		Code: NoAddress, HoldOff: startHoldOff, CausedBy: []finding.Code{ImageNotBootable}, Uses: []string{vms, instances, networks},
		Look: func(in Input) []Suspect {
			return gather(in.addresslessVMs(), func(vm inspect.VM) *Suspect {
				// A lease from managed DHCP outweighs a probe, which may be old.
				if !vm.GuestAgent && (!vm.DHCPFailed || vm.Allocated != "") {
					return nil
				}
				s := silentSuspect(vm)
				s.Summary = "the guest runs, but has no address on its network"
				if !vm.GuestAgent {
					s.Summary = "the VM's network gives out no addresses, so cloud-init cannot install the guest agent either"
				}
				if vm.DHCPFailed {
					s.Facts = append(s.Facts, fact("network "+vm.Network, "Harvester's last DHCP probe there failed"))
				}
				s.Remedy = "Check that a DHCP server answers on network " + vm.Network + " and has leases left, and that the switch trunks its VLAN to " + vm.Host + "."
				return s
			})
		},
	}
}
