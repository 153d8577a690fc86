package checks

import (
	"slices"
	"time"

	"github.com/furrow-dev/furrow/harvester/inspect"
)

// startHoldOff covers a boot and the guest agent's slowest poll. It stays under the ten minutes after
// which Rancher gives up on a VM and replaces it.
const startHoldOff = 5 * time.Minute

// addresslessVMs are the running VMs that a provisioner waits on for an address. Other VMs may run
// installers, or go without an agent, as their owners please.
func (in Input) addresslessVMs() []inspect.VM {
	return slices.DeleteFunc(slices.Clone(in.Harvester.VMs), func(vm inspect.VM) bool {
		return vm.Pool == "" || !vm.Running || len(vm.Addresses) > 0
	})
}

func silentSuspect(vm inspect.VM) *Suspect {
	agent := "no guest agent is connected"
	if vm.GuestAgent {
		agent = "its guest agent is connected"
	}
	return &Suspect{
		Subject: vm.Key(), Scope: vm.Key(), Since: vm.RunningSince,
		Facts: []Fact{fact("VM "+vm.Key(), "it runs on %s for %s; %s, and no usable address is reported", vm.Host, vm.Pool, agent)},
	}
}
