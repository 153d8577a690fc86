package harvester

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kubevirtv1 "kubevirt.io/api/core/v1"
)

const instanceFinalizer = "kubevirt.io/foregroundDeleteVirtualMachine"

// shutDown deletes an instance as KubeVirt does: it stays, in the phase Running, while its guest shuts down.
func (c *controller) shutDown(ctx context.Context, vmi *kubevirtv1.VirtualMachineInstance) error {
	d := c.domains[vmi.UID]
	switch {
	case vmi.DeletionTimestamp != nil:
		return nil
	case d == nil:
		return c.deleteInstance(ctx, vmi)
	}
	if err := c.api.vmis.setFinalizers(ctx, vmi, append(without(vmi.Finalizers, instanceFinalizer), instanceFinalizer)); err != nil {
		return err
	}
	if err := c.api.vmis.delete(ctx, vmi); err != nil {
		return err
	}
	vmi.DeletionTimestamp = new(metav1.Now()) // for the rest of this pass
	c.config.Log.Condition("vm-power-button", vmi.Name, "")
	close(d.powerButton)
	return nil
}

// finishShutdown lets a deleted instance go once its guest has ended, or its grace period has.
func (c *controller) finishShutdown(ctx context.Context, vmi *kubevirtv1.VirtualMachineInstance) error {
	grace := time.Duration(*cmp.Or(vmi.Spec.TerminationGracePeriodSeconds, new(int64(30)))) * time.Second
	if d := c.domains[vmi.UID]; d != nil && !d.ended() && !c.waited("shutdown/"+string(vmi.UID), grace) {
		return nil
	}
	c.stopDomain(vmi.UID)
	return c.api.vmis.setFinalizers(ctx, vmi, without(vmi.Finalizers, instanceFinalizer))
}

func shuttingDown(vmi *kubevirtv1.VirtualMachineInstance) bool {
	return vmi.DeletionTimestamp != nil && slices.Contains(vmi.Finalizers, instanceFinalizer)
}

func (d *domain) ended() bool {
	select {
	case <-d.done:
		return true
	default:
		return false
	}
}

var errUnderway = errors.New("unable to complete request: stop/start already underway")
