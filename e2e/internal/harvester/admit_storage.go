package harvester

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
)

func (a *admission) validateClaim(ctx context.Context, claim, old *corev1.PersistentVolumeClaim) error {
	if claim != nil {
		if class := className(claim); class == "longhorn-static" || class == "vmstate-persistence" {
			return invalid("can not create volume with the reserved storage class %s", class)
		}
		return nil
	}
	vms, err := a.api.vms.list(ctx, old.Namespace)
	for _, vm := range vms {
		if vm.DeletionTimestamp == nil && vm.Spec.Template != nil && slices.Contains(claimNames(vm.Spec.Template.Spec.Volumes), old.Name) {
			return refusal(http.StatusConflict, "can not delete the volume %s which is currently attached to VM %s/%s", old.Name, vm.Namespace, vm.Name)
		}
	}
	return err
}

// mutateImage labels a new image, and gives it the parameters of the class that is its template.
func (a *admission) mutateImage(ctx context.Context, img, _ *image) ([]jsonPatch, error) {
	classes, err := a.api.classes.list(ctx, "")
	if err != nil {
		return nil, err
	}
	asked := cmp.Or(img.Annotations["harvesterhci.io/storageClassName"], img.Spec.TargetStorageClassName)
	i := slices.IndexFunc(classes, func(class *storagev1.StorageClass) bool {
		return class.Name == asked || asked == "" && class.Annotations["storageclass.kubernetes.io/is-default-class"] == "true"
	})
	if i < 0 {
		return nil, untyped("no default storageClass found, and storage class %q does not exist", asked)
	}
	parameters := map[string]string{}
	maps.Copy(parameters, classes[i].Parameters)
	maps.Copy(parameters, img.Spec.StorageClassParameters)
	metav1.SetMetaDataLabel(&img.ObjectMeta, displayNameKey, img.Spec.DisplayName)
	return []jsonPatch{
		{"add", "/metadata/labels", img.Labels},
		{"add", "/spec/storageClassParameters", parameters},
		{"add", "/spec/targetStorageClassName", classes[i].Name},
	}, nil
}

func (a *admission) validateImage(ctx context.Context, img, old *image) error {
	switch {
	case img == nil:
		return a.validateImageRemoval(ctx, old)
	case old != nil:
		return validateImageChange(img, old)
	case img.Spec.DisplayName == "" || len(validation.IsValidLabelValue(img.Spec.DisplayName)) > 0:
		return invalid("displayName is required, and must be a valid label value")
	case img.Spec.SourceType == "download" && img.Spec.URL == "":
		return invalid(`url is required when image source type is "download"`)
	case img.Spec.SourceType != "download" && img.Spec.URL != "":
		return invalid(`url should be empty when image source type is not "download"`)
	case img.Spec.Backend == "cdi":
		return invalid("the lab does not stand in for the cdi backend: use backingimage")
	}
	images, err := a.api.images.list(ctx, img.Namespace)
	if slices.ContainsFunc(images, func(other *image) bool { return other.Spec.DisplayName == img.Spec.DisplayName }) {
		return refusal(http.StatusConflict, "A resource with the same name exists")
	}
	return err
}

func validateImageChange(img, old *image) error {
	switch {
	case img.Spec.DisplayName != old.Spec.DisplayName:
		return invalid("displayName cannot be modified")
	case img.Spec.URL != old.Spec.URL:
		return invalid("url cannot be modified")
	case img.Spec.SourceType != old.Spec.SourceType:
		return invalid("sourceType cannot be modified")
	case !maps.Equal(img.Spec.StorageClassParameters, old.Spec.StorageClassParameters):
		return invalid("storageClassParameters of the VM Image cannot be modified")
	}
	return nil
}

func (a *admission) validateImageRemoval(ctx context.Context, img *image) error {
	claims, err := a.api.claims.list(ctx, "")
	for _, claim := range claims {
		if class := img.Status.StorageClassName; class != "" && className(claim) == class {
			return invalid("Cannot delete image %s/%s: being used by volume %s/%s", img.Namespace, img.Spec.DisplayName, claim.Namespace, claim.Name)
		}
	}
	return err
}
