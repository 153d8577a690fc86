package checks

import (
	"slices"

	"github.com/furrow-dev/furrow/coordinator/internal/finding"
	"github.com/furrow-dev/furrow/harvester/inspect"
)

// GuestSilent is raised when a node's VM reports nothing, and the evidence does not say why.
const GuestSilent finding.Code = "GuestSilent"

func guestSilent() Check {
	return Check{
		Code: GuestSilent, HoldOff: startHoldOff, CausedBy: []finding.Code{ImageNotBootable, NoAddress, GuestAgentMissing},
		Uses: []string{vms, instances},
		Look: func(in Input) []Suspect { return gather(in.addresslessVMs(), in.silentGuest) },
	}
}

func (in Input) silentGuest(vm inspect.VM) *Suspect {
	s := silentSuspect(vm)
	s.Summary = "the VM reports no address, and the evidence does not decide between an image that does not boot, a missing guest agent and no DHCP"
	s.Remedy = "Open its console. An installer or boot menu: use a cloud image. A login prompt with an address: " +
		"install qemu-guest-agent. One without: check DHCP on the network."
	if vm.Image.Found {
		s.Facts = append(s.Facts, fact("VirtualMachineImage "+vm.Image.Name, "nothing marks it as an ISO, though an uploaded one need not show it"))
	} else {
		s.Facts = append(s.Facts, fact("VM "+vm.Key(), "its boot image could not be identified"))
	}
	peer := func(match func(inspect.VM) bool, text string) {
		if i := slices.IndexFunc(in.Harvester.VMs, match); i >= 0 {
			s.Facts = append(s.Facts, fact("VM "+in.Harvester.VMs[i].Key(), "%s", text))
		}
	}
	peer(func(other inspect.VM) bool { return other.Network == vm.Network && len(other.Addresses) > 0 },
		"this VM has an address on the same network, which speaks against DHCP as the cause")
	peer(func(other inspect.VM) bool {
		return vm.Image.Found && other.Image.Name == vm.Image.Name && other.GuestAgent
	},
		"this VM has a guest agent from the same image, which speaks against the image as the cause")
	return s
}
