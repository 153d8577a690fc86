package checks

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/furrow-dev/furrow/coordinator/internal/finding"
	"github.com/furrow-dev/furrow/harvester/inspect"
)

// VMNotStarting is raised when a node's VM does not get as far as running.
const VMNotStarting finding.Code = "VMNotStarting"

func vmNotStarting() Check {
	return Check{
		Code: VMNotStarting, HoldOff: startHoldOff, CausedBy: []finding.Code{StaleMigration}, Uses: []string{vms, claims},
		Look: func(in Input) []Suspect { return gather(in.Harvester.VMs, in.unstartedVM) },
	}
}

func (in Input) unstartedVM(vm inspect.VM) *Suspect {
	stuck := []string{
		"Starting", "Provisioning", "WaitingForVolumeBinding", "ErrorUnschedulable", "ErrorPvcNotFound", "DataVolumeError",
		"CrashLoopBackOff", "ErrImagePull", "ImagePullBackOff",
	}
	halted := vm.Status == "Stopped" && vm.Trouble.Type == "Quota"
	if vm.Pool == "" || vm.Deleting() || (!halted && !slices.Contains(stuck, vm.Status)) {
		return nil
	}
	s := &Suspect{
		Subject: vm.Key(), Scope: vm.Key(), Since: cmp.Or(vm.Trouble.Since, vm.CreatedAt),
		Summary: fmt.Sprintf("the VM of %s is %s", vm.Pool, vm.Status), Facts: []Fact{fact("VM "+vm.Key(), "%s", vm.Trouble)},
		Remedy: "Remove the cause that the condition names. If it names none, read the events of the VM's launcher pod.",
	}
	if halted {
		s.Since, s.Remedy = time.Time{}, "Raise the namespace's quota, then start the VM: it does not restart by itself."
	}
	for _, claim := range slices.Sorted(maps.Keys(vm.UnboundClaims)) {
		class := vm.UnboundClaims[claim]
		if _, exists := byKey(in.Classes, class); !exists && class != "" && in.Knows(classes) {
			s.Facts = append(s.Facts, fact("PersistentVolumeClaim "+claim, "it is Pending, and its class %s does not exist", class))
			s.Since = time.Time{}
			s.Remedy = "Check the image's name. The provisioner must use the class in the image's status.storageClassName, " +
				"which since Harvester 1.8 is not longhorn-NAME."
		}
	}
	return s
}
