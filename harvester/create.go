package harvester

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kubevirtv1 "kubevirt.io/api/core/v1"
)

// Create makes the machine's VM, unless it exists. It never adopts a VM that is not ours, nor, unless the
// machine is Returning, a disk that outlived its VM. An error that retrying cannot help has the method Permanent() bool.
func (c *Client) Create(ctx context.Context, m Machine) error {
	if err := c.create(ctx, m); err != nil {
		return fmt.Errorf("create VM %s: %w", m.Name, err)
	}
	return nil
}

func (c *Client) create(ctx context.Context, m Machine) error {
	t := c.target
	if err := t.requireUID(); err != nil {
		return err
	}
	// Claims are read before the VM: one that an earlier, slow request brings about is then no leftover.
	claims, err := list[corev1.PersistentVolumeClaim](ctx, c, t.inNamespace(kindClaim))
	if err != nil {
		return err
	}
	if exists, err := c.exists(ctx, m); exists || err != nil {
		return err
	}
	vms, err := list[kubevirtv1.VirtualMachine](ctx, c, t.inNamespace(kindVM))
	if err != nil {
		return err
	}
	described := t.describeClaims(claims, vms)
	if leftovers := t.leftovers(m, described); len(leftovers) > 0 {
		return leftovers[0].err()
	}
	if name, lost := t.lostDisk(m, described); lost {
		return fmt.Errorf("its disk %s is gone", name)
	}
	if taken, ok := takenMAC(m, vms); ok {
		return permanentf("VM %s has its MAC, %s: give it another", taken.VM, taken.MAC)
	}
	image, err := c.importedImage(ctx)
	if err != nil {
		return err
	}
	vm, err := t.define(m, image)
	if err != nil {
		return err
	}
	err = c.submit(ctx, vm, metav1.CreateOptions{})
	if apierrors.IsAlreadyExists(err) || isRefusal(err) {
		// If an earlier request has got there first, the webhook may refuse this one for its MAC.
		if exists, existsErr := c.exists(ctx, m); exists {
			return existsErr
		}
	}
	return err
}

// exists reports whether a VM has the machine's name. If that VM is not the machine, the error says why.
func (c *Client) exists(ctx context.Context, m Machine) (bool, error) {
	vms, err := list[kubevirtv1.VirtualMachine](ctx, c, c.target.named(kindVM, m.Name))
	if err != nil || len(vms) == 0 {
		return false, err
	}
	vm, _ := c.target.describeDefinition(&vms[0])
	switch {
	case !vm.Ours:
		return true, c.target.foreignVM(m.Name, vm).err()
	case vm.Deleting:
		return true, fmt.Errorf("incarnation %d is still being deleted", vm.Incarnation)
	case vm.Incarnation != m.Incarnation:
		return true, permanentf("it exists as incarnation %d, which must be removed before %d is made", vm.Incarnation, m.Incarnation)
	}
	return true, nil
}

// importedImage guards what Harvester does not: it accepts a VM whose image is missing or unfinished.
func (c *Client) importedImage(ctx context.Context) (Image, error) {
	source, _ := c.imageInUse()
	image, err := c.readImage(ctx, source)
	switch {
	case err != nil:
		return Image{}, err
	case !image.Found:
		return Image{}, fmt.Errorf("image %s does not exist", c.target.qualify(source.Reference))
	case !image.Imported || image.StorageClass == "":
		return Image{}, fmt.Errorf("image %s is not imported yet", image.Name)
	}
	return image, nil
}

func (c *Client) submit(ctx context.Context, vm *kubevirtv1.VirtualMachine, options metav1.CreateOptions) error {
	return c.call(ctx, "create", kindVM, func(ctx context.Context) error {
		_, err := c.vms.Create(ctx, vm, options)
		return err
	})
}
