package harvester

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	kubevirtv1 "kubevirt.io/api/core/v1"
)

const (
	annotationRemovedClaims = "harvesterhci.io/removedPersistentVolumeClaims"
	// parallelWrites keeps a large cluster from flooding Harvester's webhooks.
	parallelWrites = 8
)

// property is what is proven ours at one moment.
type property struct {
	vms    []kubevirtv1.VirtualMachine
	claims []corev1.PersistentVolumeClaim
	// lent maps a claim to a VM that stays and has it as a disk.
	lent map[string]string
}

// Owned names what Destroy would remove, as "VM NAME" and "disk NAME".
func (c *Client) Owned(ctx context.Context) ([]string, error) {
	owned, err := c.property(ctx)
	if err != nil {
		return nil, fmt.Errorf("list what cluster %s owns: %w", c.target.Cluster, err)
	}
	return owned.names(), nil
}

// Destroy removes every VM and disk that is proven ours, waits until they are gone, and then removes
// the Lease, which ends any Hold. It tells progress, which may be nil, of each. It can be repeated.
func (c *Client) Destroy(ctx context.Context, progress func(string)) error {
	if progress == nil {
		progress = func(string) {}
	}
	err := c.removeAll(ctx, func(owned property) (property, error) { return owned, nil }, progress)
	if err == nil {
		err = c.deleteLease(ctx)
	}
	if err != nil {
		return fmt.Errorf("destroy cluster %s: %w", c.target.Cluster, err)
	}
	return nil
}

// Remove removes one machine's VM, which must be ours and have that UID, and its disks, and waits until
// they are gone. It can be repeated. It takes the disks that any incarnation has left: RemoveIncarnation
// is for a name that will be used again.
func (c *Client) Remove(ctx context.Context, machine, vmUID string) error {
	return c.removeMachine(ctx, machine, vmUID, "")
}

// RemoveIncarnation is Remove for one incarnation. It never touches another's VM or disks, so it
// succeeds once this one's are gone, even if its successor exists. The VM may be gone already.
func (c *Client) RemoveIncarnation(ctx context.Context, machine string, incarnation int, vmUID string) error {
	return c.removeMachine(ctx, machine, vmUID, strconv.Itoa(incarnation))
}

// removeMachine takes an empty incarnation for all.
func (c *Client) removeMachine(ctx context.Context, machine, vmUID, incarnation string) error {
	prefix := machine + "-" + c.target.uidPrefix() + "-"
	if incarnation != "" {
		prefix += incarnation + "-"
	}
	err := c.removeAll(ctx, func(owned property) (property, error) {
		owned.vms = slices.DeleteFunc(owned.vms, func(vm kubevirtv1.VirtualMachine) bool {
			spared := vm.Name != machine || incarnation != "" && vm.Labels[labelIncarnation] != incarnation
			if spared {
				owned.lend(&vm)
			}
			return spared
		})
		owned.claims = slices.DeleteFunc(owned.claims, func(claim corev1.PersistentVolumeClaim) bool {
			return !strings.HasPrefix(claim.Name, prefix)
		})
		if len(owned.vms) > 0 && string(owned.vms[0].UID) != vmUID {
			return owned, permanentf("its UID is %s, and the approval names %q", owned.vms[0].UID, vmUID)
		}
		return owned, nil
	}, func(string) {})
	if err != nil {
		return fmt.Errorf("remove VM %s: %w", machine, err)
	}
	return nil
}

// removeAll removes the part of our property that choose keeps, until none of it is left.
func (c *Client) removeAll(ctx context.Context, choose func(property) (property, error), progress func(string)) error {
	if err := c.target.requireUID(); err != nil {
		return err
	}
	var remaining []string
	for {
		owned, err := c.property(ctx)
		if err == nil {
			owned, err = choose(owned)
		}
		if err == nil {
			remaining = reportChanges(remaining, owned.names(), progress)
			if len(remaining) == 0 {
				return nil
			}
			err = c.remove(ctx, owned)
		}
		// A conflict means that an object has changed since it was judged ours: judge it again.
		if err == nil || apierrors.IsConflict(err) {
			err = sleep(ctx, pollInterval)
		}
		if err != nil && len(remaining) > 0 {
			return fmt.Errorf("%w (still there: %s)", err, strings.Join(remaining, ", "))
		}
		if err != nil {
			return err
		}
	}
}

func reportChanges(before, now []string, progress func(string)) []string {
	for _, name := range before {
		if !slices.Contains(now, name) {
			progress("removed " + name)
		}
	}
	for _, name := range now {
		if !slices.Contains(before, name) {
			progress("removing " + name)
		}
	}
	return now
}

// property reads the VMs first: once they are gone, no further claim can appear.
func (c *Client) property(ctx context.Context) (property, error) {
	vms, err := list[kubevirtv1.VirtualMachine](ctx, c, c.target.inNamespace(kindVM))
	if err != nil {
		return property{}, err
	}
	claims, err := list[corev1.PersistentVolumeClaim](ctx, c, c.target.inNamespace(kindClaim))
	if err != nil {
		return property{}, err
	}
	owned := property{lent: map[string]string{}}
	for _, vm := range vms {
		if c.target.ownsVM(&vm) {
			owned.vms = append(owned.vms, vm)
			continue
		}
		owned.lend(&vm)
	}
	owned.claims = slices.DeleteFunc(claims, func(claim corev1.PersistentVolumeClaim) bool {
		return !c.target.ownsClaim(claim.Name)
	})
	return owned, nil
}

func (p property) lend(to *kubevirtv1.VirtualMachine) {
	for _, name := range claimsOf(to) {
		p.lent[name] = to.Name
	}
}

func (p property) names() []string {
	var names []string
	for i := range p.vms {
		names = append(names, "VM "+p.vms[i].Name)
	}
	for i := range p.claims {
		names = append(names, "disk "+p.claims[i].Name)
	}
	return names
}

// remove asks for the VMs to go and, once they have, for the claims that Harvester has left.
func (c *Client) remove(ctx context.Context, owned property) error {
	if len(owned.vms) == 0 {
		return c.deleteClaims(ctx, owned)
	}
	var group errgroup.Group
	group.SetLimit(parallelWrites)
	for i := range owned.vms {
		if vm := &owned.vms[i]; vm.DeletionTimestamp == nil {
			group.Go(func() error { return ignoreAbsent(c.deleteVM(ctx, vm, owned.lent)) })
		}
	}
	return group.Wait()
}

// deleteVM names only the VM's own claims for removal, since Harvester deletes whichever are named.
func (c *Client) deleteVM(ctx context.Context, vm *kubevirtv1.VirtualMachine, lent map[string]string) error {
	claims := slices.DeleteFunc(claimsOf(vm), func(name string) bool {
		own := c.target.ownsClaim(name) && strings.HasPrefix(name, vm.Name+"-"+c.target.uidPrefix()+"-"+vm.Labels[labelIncarnation]+"-")
		return !own || lent[name] != ""
	})
	// With the version in it, the patch applies only to the very VM that was judged.
	patch, err := json.Marshal(map[string]metav1.ObjectMeta{"metadata": {
		ResourceVersion: vm.ResourceVersion,
		Annotations:     map[string]string{annotationRemovedClaims: strings.Join(claims, ",")},
	}})
	if err != nil {
		return err
	}
	err = c.call(ctx, "patch", kindVM, func(ctx context.Context) error {
		_, err := c.vms.Patch(ctx, vm.Name, types.MergePatchType, patch, metav1.PatchOptions{})
		return err
	})
	// The webhook judges the whole VM again, and refuses one whose network is gone, say. Such a VM can
	// still be deleted, and its claims after it, unless somebody has named other claims.
	if err != nil && (!isRefusal(err) || vm.Annotations[annotationRemovedClaims] != "") {
		return err
	}
	return c.call(ctx, "delete", kindVM, func(ctx context.Context) error {
		options := only(vm.UID)
		options.PropagationPolicy = new(metav1.DeletePropagationForeground)
		return c.vms.Delete(ctx, vm.Name, options)
	})
}

func (c *Client) deleteClaims(ctx context.Context, owned property) error {
	var blocked error
	for i := range owned.claims {
		claim := &owned.claims[i]
		if user := owned.lent[claim.Name]; user != "" {
			blocked = permanentf("disk %s is attached to VM %s, which is not being removed: detach it in Harvester", claim.Name, user)
			continue
		}
		if claim.DeletionTimestamp != nil {
			continue
		}
		err := c.call(ctx, "delete", kindClaim, func(ctx context.Context) error {
			return c.kube.CoreV1().PersistentVolumeClaims(claim.Namespace).Delete(ctx, claim.Name, only(claim.UID))
		})
		if ignoreAbsent(err) != nil {
			return err
		}
	}
	return blocked
}

// only limits a deletion to one object, so that a newer one of its name is safe.
func only(uid types.UID) metav1.DeleteOptions {
	return metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &uid}}
}

func ignoreAbsent(err error) error {
	if isAbsent(err) {
		return nil
	}
	return err
}
