package harvester

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kubevirtv1 "kubevirt.io/api/core/v1"
)

const reasonClaimNotFound = "FailedPvcNotFound"

func (c *controller) publishVMStatus(ctx context.Context, vm *kubevirtv1.VirtualMachine, vmi *kubevirtv1.VirtualMachineInstance) error {
	p := c.powerOf(vm)
	status := kubevirtv1.VirtualMachineStatus{
		Created: vmi != nil, Ready: vmi != nil && vmi.IsRunning(), PrintableStatus: c.printableStatus(vm, vmi),
		RunStrategy: runStrategy(vm), ObservedGeneration: vm.Generation, DesiredGeneration: vm.Generation,
	}
	if vmi == nil {
		status.Conditions = []kubevirtv1.VirtualMachineCondition{
			{Type: kubevirtv1.VirtualMachineReady, Status: corev1.ConditionFalse, Reason: "VMINotExists", Message: "VMI does not exist"},
		}
	} else {
		for _, from := range vmi.Status.Conditions {
			status.Conditions = append(status.Conditions, kubevirtv1.VirtualMachineCondition{
				Type: kubevirtv1.VirtualMachineConditionType(from.Type), Status: from.Status, Reason: from.Reason, Message: from.Message,
				LastTransitionTime: from.LastTransitionTime,
			})
		}
		if p.template != jsonText(vm.Spec.Template.Spec) {
			status.Conditions = append(status.Conditions, kubevirtv1.VirtualMachineCondition{
				Type: kubevirtv1.VirtualMachineRestartRequired, Status: corev1.ConditionTrue,
				Message: "a non-live-updatable field was changed in the template spec",
			})
		}
	}
	if p.failures > 0 {
		status.StartFailure = &kubevirtv1.VirtualMachineStartFailure{ConsecutiveFailCount: p.failures, RetryAfterTimestamp: new(metav1.NewTime(p.retryAt))}
	}
	if jsonText(status) == jsonText(vm.Status) {
		return nil
	}
	if status.PrintableStatus != vm.Status.PrintableStatus {
		c.config.Log.Condition("vm-status", vm.Name, string(status.PrintableStatus))
	}
	vm.Status = status
	return c.api.vms.update(ctx, vm, "status")
}

// printableStatus follows KubeVirt's order, in which the first match wins.
func (c *controller) printableStatus(vm *kubevirtv1.VirtualMachine, vmi *kubevirtv1.VirtualMachineInstance) kubevirtv1.VirtualMachinePrintableStatus {
	because := func(reason string) bool {
		return vmi != nil && slices.ContainsFunc(vmi.Status.Conditions, func(c kubevirtv1.VirtualMachineInstanceCondition) bool { return c.Reason == reason })
	}
	active := vmi != nil && !vmi.IsFinal()
	switch {
	case vm.DeletionTimestamp != nil:
		return kubevirtv1.VirtualMachineStatusTerminating
	case active && (!c.shouldRun(vm) || shuttingDown(vmi)):
		return kubevirtv1.VirtualMachineStatusStopping
	case active && vmi.IsRunning():
		return kubevirtv1.VirtualMachineStatusRunning
	case because(reasonClaimNotFound):
		return kubevirtv1.VirtualMachineStatusPvcNotFound
	case because(corev1.PodReasonUnschedulable):
		return kubevirtv1.VirtualMachineStatusUnschedulable
	case active, vmi == nil && c.shouldRun(vm) && c.powerOf(vm).failures == 0:
		return kubevirtv1.VirtualMachineStatusStarting
	case c.shouldRun(vm) && c.powerOf(vm).failures > 0:
		return kubevirtv1.VirtualMachineStatusCrashLoopBackOff
	default:
		return kubevirtv1.VirtualMachineStatusStopped
	}
}
