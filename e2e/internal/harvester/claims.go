package harvester

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	kubevirtv1 "kubevirt.io/api/core/v1"

	"github.com/furrow-dev/furrow/e2e/internal/faults"
)

// createClaims acts on a VM's claim templates. A claim that exists is reused, whoever left it there.
func (c *controller) createClaims(ctx context.Context, w *world, vm *kubevirtv1.VirtualMachine) error {
	templates, err := claimTemplates(vm)
	errs := []error{err}
	for _, template := range templates {
		if existing := find(w.claims, vm.Namespace, template.Name); existing != nil {
			if requested(&template) > requested(existing) && existing.Status.Phase == corev1.ClaimBound {
				errs = append(errs, c.api.claims.patch(ctx, existing, "", fields{"spec": fields{"resources": template.Spec.Resources}}))
			}
			continue
		}
		// Upstream skips a claim whose image is missing, and says so only in its own log.
		namespace, name := splitReference(template.Annotations[imageIDKey], vm.Namespace)
		if name != "" && find(w.images, namespace, name) == nil || c.faults.Has(faults.ClaimMissing, vm.Name) {
			continue
		}
		template.Namespace = vm.Namespace
		errs = append(errs, c.api.claims.create(ctx, &template))
	}
	return errors.Join(errs...)
}

func (c *controller) syncClaim(ctx context.Context, w *world, claim *corev1.PersistentVolumeClaim) error {
	switch v := c.volumes[claim.UID]; {
	case claim.DeletionTimestamp != nil:
		const protection = "kubernetes.io/pvc-protection"
		if w.podUsing(claim) != nil || !slices.Contains(claim.Finalizers, protection) {
			return nil
		}
		return c.api.claims.setFinalizers(ctx, claim, without(claim.Finalizers, protection, "foregroundDeletion"))
	case v == nil:
		return c.provision(ctx, w, claim)
	case claim.Spec.VolumeName == "":
		return c.api.claims.patch(ctx, claim, "", fields{"spec": fields{"volumeName": v.name}})
	case claim.Status.Capacity.Storage().Value() != requested(claim):
		v.size = requested(claim)
		claim.Status = corev1.PersistentVolumeClaimStatus{
			Phase: corev1.ClaimBound, AccessModes: claim.Spec.AccessModes, Capacity: claim.Spec.Resources.Requests,
		}
		return c.api.claims.update(ctx, claim, "status")
	}
	return nil
}

func without(names []string, dropped ...string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return slices.Contains(dropped, name) })
}

func (w *world) podUsing(claim *corev1.PersistentVolumeClaim) *corev1.Pod {
	for _, pod := range w.pods {
		if pod.Namespace == claim.Namespace && slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool {
			return v.PersistentVolumeClaim != nil && v.PersistentVolumeClaim.ClaimName == claim.Name
		}) {
			return pod
		}
	}
	return nil
}

// provision makes a claim's volume. The class alone decides what is on it; the imageId annotation does not.
func (c *controller) provision(ctx context.Context, w *world, claim *corev1.PersistentVolumeClaim) error {
	about := c.api.claims.reference(claim)
	class := find(w.classes, "", className(claim))
	content, err := c.contentFor(w, class, claim)
	if err != nil {
		return c.event(ctx, about, corev1.EventTypeWarning, longhornProvisioner, "ProvisioningFailed", err.Error())
	}
	delay := c.delays.emptyDisk(w.stableName(claim))
	if content.size > 0 {
		delay = c.delays.cloneDisk(w.stableName(claim))
	}
	if !c.waited("provision/"+string(claim.UID), delay) {
		return nil
	}
	v := newVolume(claim, class, content.system)
	v.dir = filepath.Join(c.config.Dir, "disks", v.name)
	if err := os.MkdirAll(v.dir, 0o755); err != nil {
		return fmt.Errorf("make disk: %w", err)
	}
	c.volumes[claim.UID] = v
	c.config.Log.Condition("disk-created", claim.Name, v.name)
	return errors.Join(c.syncClaim(ctx, w, claim),
		c.event(ctx, about, corev1.EventTypeNormal, longhornProvisioner, "ProvisioningSucceeded", "Successfully provisioned volume "+v.name))
}

// stableName is what a claim's delay is drawn for: its VM, since claims' own names may be random.
func (w *world) stableName(claim *corev1.PersistentVolumeClaim) string {
	for _, vm := range w.vms {
		if vm.Namespace == claim.Namespace && slices.Contains(claimNames(vm.Spec.Template.Spec.Volumes), claim.Name) {
			return vm.Name
		}
	}
	return claim.Name
}

func (c *controller) contentFor(w *world, class *storagev1.StorageClass, claim *corev1.PersistentVolumeClaim) (imageFile, error) {
	if class == nil {
		return imageFile{}, fmt.Errorf("storageclass.storage.k8s.io %q not found", className(claim))
	}
	backing := class.Parameters[backingImageParameter]
	if backing == "" {
		return imageFile{}, nil
	}
	failed := fmt.Sprintf("failed to provision volume with StorageClass %q: rpc error: code = Internal desc =", class.Name)
	img := w.imageOf(class)
	if img == nil || !img.Status.is("Imported") || c.imports[img.UID] == nil {
		return imageFile{}, fmt.Errorf("%s backing image %s is not ready", failed, backing)
	}
	if requested(claim) < img.Status.VirtualSize {
		return imageFile{}, fmt.Errorf("%s volume size should be larger than the backing image size", failed)
	}
	return c.imports[img.UID].file, nil
}
