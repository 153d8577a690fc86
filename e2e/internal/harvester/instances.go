package harvester

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kubevirtv1 "kubevirt.io/api/core/v1"

	"github.com/furrow-dev/furrow/e2e/internal/faults"
)

type instanceCondition = kubevirtv1.VirtualMachineInstanceCondition

func (c *controller) syncVMI(ctx context.Context, w *world, vmi *kubevirtv1.VirtualMachineInstance) error {
	vm := find(w.vms, vmi.Namespace, vmi.Name)
	switch {
	case shuttingDown(vmi):
		return c.finishShutdown(ctx, vmi)
	case vmi.DeletionTimestamp != nil && slices.Contains(vmi.Finalizers, metav1.FinalizerDeleteDependents):
		return c.api.vmis.setFinalizers(ctx, vmi, without(vmi.Finalizers, metav1.FinalizerDeleteDependents))
	case vmi.DeletionTimestamp != nil, vmi.IsFinal():
		return nil
	case vm == nil || !metav1.IsControlledBy(vmi, vm):
		return c.deleteInstance(ctx, vmi)
	}
	before := vmi.DeepCopy()
	vmi.Status.Conditions = nil
	err := c.advanceInstance(ctx, w, vm, vmi)
	stampConditions(vmi, before)
	if jsonText(vmi.Status) == jsonText(before.Status) {
		return err
	}
	return errors.Join(err, c.api.vmis.update(ctx, vmi, ""))
}

// advanceInstance moves the VMI's status one step, and sets the conditions other than Ready.
func (c *controller) advanceInstance(ctx context.Context, w *world, vm *kubevirtv1.VirtualMachine, vmi *kubevirtv1.VirtualMachineInstance) error {
	status := &vmi.Status
	pod := w.launcherOf(vmi)
	switch {
	case pod == nil && (vmi.IsScheduled() || vmi.IsRunning()):
		c.stopDomain(vmi.UID)
		status.Phase = kubevirtv1.Failed
	case pod == nil:
		return c.createLauncher(ctx, w, vm, vmi)
	case pod.Status.Phase != corev1.PodRunning:
		status.Phase = kubevirtv1.Scheduling
		for _, from := range pod.Status.Conditions {
			if from.Type == corev1.PodScheduled && from.Status == corev1.ConditionFalse {
				status.Conditions = append(status.Conditions, unschedulable(from.Message))
			}
		}
	case !vmi.IsScheduled() && !vmi.IsRunning():
		status.Phase, status.NodeName = kubevirtv1.Scheduled, pod.Spec.NodeName
		for _, nic := range vmi.Spec.Domain.Devices.Interfaces {
			status.Interfaces = append(status.Interfaces, kubevirtv1.VirtualMachineInstanceNetworkInterface{Name: nic.Name, InfoSource: sourceMultus})
		}
	case c.domains[vmi.UID] == nil && c.faults.Has(faults.VMCrashing, vmi.Name):
		status.Phase = kubevirtv1.Failed
		return c.event(ctx, c.api.vmis.reference(vmi), corev1.EventTypeWarning, "virt-handler", "Stopped", "The VirtualMachineInstance crashed.")
	case c.domains[vmi.UID] == nil:
		c.startDomain(ctx, w, vmi)
		status.Phase, status.Interfaces = kubevirtv1.Running, interfaceStatus(vmi, nil)
		return c.event(ctx, c.api.vmis.reference(vmi), corev1.EventTypeNormal, "virt-handler", "Started", "VirtualMachineInstance started.")
	default:
		return c.observeDomain(ctx, vmi)
	}
	return nil
}

func unschedulable(message string) instanceCondition {
	return instanceCondition{
		Type: kubevirtv1.VirtualMachineInstanceConditionType(corev1.PodScheduled), Status: corev1.ConditionFalse,
		Reason: corev1.PodReasonUnschedulable, Message: message,
	}
}

// stampConditions adds Ready, which says only that QEMU runs, and keeps the time of each condition that held.
func stampConditions(vmi, before *kubevirtv1.VirtualMachineInstance) {
	ready := instanceCondition{Type: kubevirtv1.VirtualMachineInstanceReady, Status: corev1.ConditionTrue}
	if !vmi.IsRunning() {
		ready.Status, ready.Reason, ready.Message = corev1.ConditionFalse, "GuestNotRunning", "Guest VM is not reported as running"
	}
	vmi.Status.Conditions = slices.Insert(vmi.Status.Conditions, 0, ready)
	for i := range vmi.Status.Conditions {
		now := &vmi.Status.Conditions[i]
		now.LastTransitionTime = metav1.Now()
		for _, was := range before.Status.Conditions {
			if was.Type == now.Type && was.Status == now.Status {
				now.LastTransitionTime = was.LastTransitionTime
			}
		}
	}
	if vmi.Status.Phase != before.Status.Phase {
		vmi.Status.PhaseTransitionTimestamps = append(vmi.Status.PhaseTransitionTimestamps,
			kubevirtv1.VirtualMachineInstancePhaseTransitionTimestamp{Phase: vmi.Status.Phase, PhaseTransitionTimestamp: metav1.Now()})
	}
}

// createLauncher makes the VMI's pod, once its claims exist and if the quota allows.
func (c *controller) createLauncher(ctx context.Context, w *world, vm *kubevirtv1.VirtualMachine, vmi *kubevirtv1.VirtualMachineInstance) error {
	about := c.api.vmis.reference(vmi)
	vmi.Status.Phase = kubevirtv1.Pending
	for _, name := range claimNames(vmi.Spec.Volumes) {
		if find(w.claims, vmi.Namespace, name) == nil {
			message := fmt.Sprintf("failed to render launch manifest: didn't find PVC %s", name)
			vmi.Status.Conditions = append(vmi.Status.Conditions,
				unschedulable(fmt.Sprintf("PVC %s/%s does not exist, waiting for it to appear", vmi.Namespace, name)),
				instanceCondition{Type: kubevirtv1.VirtualMachineInstanceSynchronized, Status: corev1.ConditionFalse, Reason: reasonClaimNotFound, Message: message})
			return c.event(ctx, about, corev1.EventTypeWarning, "virtualmachine-controller", reasonClaimNotFound, message)
		}
	}
	pod := newLauncher(vmi, w.settings)
	if excess := w.exceededQuota(pod); excess != "" {
		return c.haltForQuota(ctx, vm, excess)
	}
	if err := c.api.pods.create(ctx, pod); err != nil {
		return err
	}
	w.pods = append(w.pods, pod)
	vmi.Status.Phase = kubevirtv1.Scheduling
	return c.event(ctx, about, corev1.EventTypeNormal, "virtualmachine-controller", "SuccessfulCreate", "Created virtual machine pod "+pod.Name)
}
