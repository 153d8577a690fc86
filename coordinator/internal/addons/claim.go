package addons

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	watchtools "k8s.io/client-go/tools/watch"

	"github.com/furrow-dev/furrow/coordinator/internal/kube"
)

const (
	testClaim = "furrow-storage-test"
	bindWait  = 10 * time.Second
	// An unbound claim is kept for the next attempt, so that a slow provisioner can finish, but only for
	// claimLifetime: a provisioner that has failed on it waits ever longer to try again.
	claimLifetime = time.Minute
)

// proveClaim shows that a claim of a class binds, then removes it and its volume.
func (i *Installer) proveClaim(ctx context.Context, namespace, className string) error {
	class, err := i.client.Typed.StorageV1().StorageClasses().Get(ctx, className, metav1.GetOptions{})
	if err != nil {
		return fmt.Errorf("read StorageClass %s: %w", className, err)
	}
	claims := i.client.Typed.CoreV1().PersistentVolumeClaims(namespace)
	claim, err := claims.Create(ctx, newTestClaim(className), metav1.CreateOptions{FieldManager: kube.FieldManager})
	if apierrors.IsAlreadyExists(err) {
		claim, err = claims.Get(ctx, testClaim, metav1.GetOptions{})
	}
	if err != nil {
		return fmt.Errorf("create claim %s/%s: %w", namespace, testClaim, err)
	}
	if claim.DeletionTimestamp != nil {
		return fmt.Errorf("create claim %s/%s: the previous one is still being removed", namespace, testClaim)
	}
	if claim, err = i.awaitBound(ctx, claim); err != nil {
		return fmt.Errorf("watch claim %s/%s: %w", namespace, testClaim, err)
	}
	bound := claim.Status.Phase == corev1.ClaimBound
	if bound && class.Provisioner == longhornDriver {
		if err := i.checkScheduled(ctx, claim.Spec.VolumeName); err != nil {
			return err
		}
	}
	if bound || time.Since(claim.CreationTimestamp.Time) > claimLifetime {
		if err := i.removeClaim(ctx, claim); err != nil {
			return fmt.Errorf("remove claim %s/%s: %w", namespace, testClaim, err)
		}
	}
	if !bound {
		return fmt.Errorf("claim %s/%s of class %s has not bound", namespace, testClaim, className)
	}
	return nil
}

func newTestClaim(class string) *corev1.PersistentVolumeClaim {
	return &corev1.PersistentVolumeClaim{
		ObjectMeta: metav1.ObjectMeta{Name: testClaim},
		Spec: corev1.PersistentVolumeClaimSpec{
			StorageClassName: &class,
			AccessModes:      []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
			Resources: corev1.VolumeResourceRequirements{
				Requests: corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("64Mi")},
			},
		},
	}
}

// awaitBound returns the claim as it is once it binds, or after bindWait.
func (i *Installer) awaitBound(ctx context.Context, claim *corev1.PersistentVolumeClaim) (*corev1.PersistentVolumeClaim, error) {
	if claim.Status.Phase == corev1.ClaimBound {
		return claim, nil
	}
	waiting, cancel := context.WithTimeout(ctx, bindWait)
	defer cancel()
	// With no resource version the watch begins with the present state, however old the claim is.
	watcher, err := i.client.Typed.CoreV1().PersistentVolumeClaims(claim.Namespace).
		Watch(waiting, metav1.ListOptions{FieldSelector: "metadata.name=" + claim.Name})
	if err != nil {
		return nil, err
	}
	_, err = watchtools.UntilWithoutRetry(waiting, watcher, func(event watch.Event) (bool, error) {
		if latest, ok := event.Object.(*corev1.PersistentVolumeClaim); ok {
			claim = latest
		}
		return claim.Status.Phase == corev1.ClaimBound, nil
	})
	if waiting.Err() != nil {
		return claim, ctx.Err()
	}
	return claim, err
}

// removeClaim has the provisioner delete the volume. Deleting the PersistentVolume here could leave its
// data behind.
func (i *Installer) removeClaim(ctx context.Context, claim *corev1.PersistentVolumeClaim) error {
	core := i.client.Typed.CoreV1()
	if claim.Status.Phase == corev1.ClaimBound {
		volume, err := core.PersistentVolumes().Get(ctx, claim.Spec.VolumeName, metav1.GetOptions{})
		// A volume that somebody made beforehand can bind too, and is not ours to delete.
		if err == nil && volume.Name == "pvc-"+string(claim.UID) &&
			volume.Spec.PersistentVolumeReclaimPolicy != corev1.PersistentVolumeReclaimDelete {
			patch := []byte(`{"spec":{"persistentVolumeReclaimPolicy":"Delete"}}`)
			_, err = core.PersistentVolumes().Patch(ctx, volume.Name, types.MergePatchType, patch, metav1.PatchOptions{})
		}
		if err != nil && !apierrors.IsNotFound(err) {
			return err
		}
	}
	err := core.PersistentVolumeClaims(claim.Namespace).Delete(ctx, claim.Name, *metav1.NewPreconditionDeleteOptions(string(claim.UID)))
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
