package harvester

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kubevirtv1 "kubevirt.io/api/core/v1"

	"github.com/furrow-dev/furrow/e2e/internal/faults"
)

const (
	cleanupFinalizer  = "wrangler.cattle.io/VMController.CleanupPVCAndSnapshot"
	kubevirtFinalizer = "kubevirt.io/virtualMachineControllerFinalize"
)

// power is what decides, with the run strategy, whether a VM runs.
type power struct {
	// off follows a guest's own shutdown or a stop request, and started a start request.
	off, started bool
	failures     int
	retryAt      time.Time
	// template is what the VMI was made from.
	template string
}

func runStrategy(vm *kubevirtv1.VirtualMachine) kubevirtv1.VirtualMachineRunStrategy {
	strategy, _ := vm.RunStrategy() // admission refuses a VM that sets both fields
	return strategy
}

func (c *controller) powerOf(vm *kubevirtv1.VirtualMachine) *power {
	if c.power[vm.UID] == nil {
		c.power[vm.UID] = &power{}
	}
	return c.power[vm.UID]
}

func (c *controller) shouldRun(vm *kubevirtv1.VirtualMachine) bool {
	p := c.powerOf(vm)
	switch strategy := runStrategy(vm); {
	case c.faults.Has(faults.PowerOff, vm.Name), strategy == kubevirtv1.RunStrategyHalted:
		return false
	case strategy == kubevirtv1.RunStrategyManual:
		return p.started && !p.off
	default:
		return strategy == kubevirtv1.RunStrategyAlways || !p.off
	}
}

func (c *controller) syncVM(ctx context.Context, w *world, vm *kubevirtv1.VirtualMachine) error {
	vmi := find(w.vmis, vm.Namespace, vm.Name)
	if vmi != nil && !metav1.IsControlledBy(vmi, vm) {
		return nil // that of an earlier VM of this name, about to go
	}
	if vm.DeletionTimestamp != nil {
		return c.finalizeVM(ctx, w, vm, vmi)
	}
	if err := c.annotateVM(ctx, vm, vmi); err != nil {
		return err
	}
	var claimsErr error
	// KubeVirt is quicker than Harvester's controller, so a healthy first start shows a missing claim first.
	if !c.shouldRun(vm) || vmi != nil && vmi.Status.Phase != kubevirtv1.VmPhaseUnset {
		claimsErr = c.createClaims(ctx, w, vm)
	}
	return errors.Join(c.publishVMStatus(ctx, vm, vmi), c.driveInstance(ctx, vm, vmi), claimsErr)
}

// annotateVM adds the finalizers and Harvester's notes, in one write.
func (c *controller) annotateVM(ctx context.Context, vm *kubevirtv1.VirtualMachine, vmi *kubevirtv1.VirtualMachineInstance) error {
	annotations := fields{}
	note := func(key, value string) {
		if vm.Annotations[key] != value {
			annotations[key] = value
		}
	}
	if strategy := runStrategy(vm); strategy != kubevirtv1.RunStrategyHalted {
		note(runStrategyKey, string(strategy))
		if vm.Annotations[insufficientQuotaKey] != "" {
			annotations[insufficientQuotaKey] = nil
		}
	}
	if vmi != nil && vmi.IsRunning() {
		macs := map[string]string{}
		for _, nic := range vmi.Spec.Domain.Devices.Interfaces {
			macs[nic.Name] = nic.MacAddress
		}
		note(macAddressKey, jsonText(macs))
	}
	finalizers := append(without(vm.Finalizers, kubevirtFinalizer, cleanupFinalizer), kubevirtFinalizer, cleanupFinalizer)
	if len(annotations) == 0 && len(finalizers) == len(vm.Finalizers) {
		return nil
	}
	return c.api.vms.patch(ctx, vm, "", fields{"metadata": fields{"annotations": annotations, "finalizers": finalizers, "resourceVersion": vm.ResourceVersion}})
}

// driveInstance creates or deletes the VM's instance, as the run strategy asks.
func (c *controller) driveInstance(ctx context.Context, vm *kubevirtv1.VirtualMachine, vmi *kubevirtv1.VirtualMachineInstance) error {
	p := c.powerOf(vm)
	if runStrategy(vm) == kubevirtv1.RunStrategyHalted {
		*p = power{}
	}
	switch {
	case vmi != nil && vmi.IsFinal():
		p.off = vmi.Status.Phase == kubevirtv1.Succeeded || runStrategy(vm) != kubevirtv1.RunStrategyRerunOnFailure
		if vmi.Status.Phase == kubevirtv1.Failed {
			p.failures++
			backOff := min(time.Duration(p.failures*p.failures), 30) * c.delays.retry()
			p.retryAt = time.Now().Add(backOff)
			c.wakeAfter(backOff)
		}
		return c.deleteInstance(ctx, vmi)
	case vmi != nil && c.faults.Has(faults.PowerOff, vm.Name):
		return c.deleteInstance(ctx, vmi)
	case vmi != nil && !c.shouldRun(vm):
		return c.shutDown(ctx, vmi)
	case vmi != nil && vmi.IsRunning():
		p.failures = 0
	case vmi == nil && c.shouldRun(vm) && !time.Now().Before(p.retryAt):
		p.off, p.template = false, jsonText(vm.Spec.Template.Spec)
		vmi = &kubevirtv1.VirtualMachineInstance{ObjectMeta: named(vm.Namespace, vm.Name), Spec: vm.Spec.Template.Spec}
		vmi.Labels, vmi.Annotations = vm.Spec.Template.ObjectMeta.Labels, vm.Spec.Template.ObjectMeta.Annotations
		vmi.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(vm, kubevirtv1.VirtualMachineGroupVersionKind)}
		if err := c.api.vmis.create(ctx, vmi); err != nil {
			return err
		}
		return c.event(ctx, c.api.vms.reference(vm), corev1.EventTypeNormal, "virtualmachine-controller", "SuccessfulCreate",
			fmt.Sprintf("Started the virtual machine by creating the new virtual machine instance %s", vm.Name))
	}
	return nil
}

// deleteInstance cuts the power first, so that no guest outlives its VMI.
func (c *controller) deleteInstance(ctx context.Context, vmi *kubevirtv1.VirtualMachineInstance) error {
	c.stopDomain(vmi.UID)
	vmi.DeletionTimestamp = new(metav1.Now()) // for the rest of this pass
	return c.api.vmis.delete(ctx, vmi)
}

// finalizeVM deletes the claims that the annotation names, whoever owns them, and no others.
func (c *controller) finalizeVM(ctx context.Context, w *world, vm *kubevirtv1.VirtualMachine, vmi *kubevirtv1.VirtualMachineInstance) error {
	if slices.Contains(vm.Finalizers, cleanupFinalizer) {
		errs := []error{c.publishVMStatus(ctx, vm, vmi)}
		for name := range strings.SplitSeq(vm.Annotations[removedClaimsKey], ",") {
			if claim := find(w.claims, vm.Namespace, name); claim != nil {
				errs = append(errs, c.api.claims.delete(ctx, claim))
			}
		}
		if err := errors.Join(errs...); err != nil {
			return err
		}
		return c.api.vms.setFinalizers(ctx, vm, without(vm.Finalizers, cleanupFinalizer))
	}
	if vmi != nil {
		return c.deleteInstance(ctx, vmi)
	}
	remaining := without(vm.Finalizers, kubevirtFinalizer, metav1.FinalizerDeleteDependents, metav1.FinalizerOrphanDependents)
	if len(remaining) == len(vm.Finalizers) {
		return nil
	}
	delete(c.power, vm.UID)
	c.config.Log.Condition("vm-deleted", vm.Name, "")
	return c.api.vms.setFinalizers(ctx, vm, remaining)
}
