package addons

import (
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Objects returns what Furrow itself applies for a loaded addon and leaves in place, beside any Helm release.
// It needs no cluster, and downloads a manifest that is not cached.
func (i *Installer) Objects(ctx context.Context, addon Addon) ([]*unstructured.Unstructured, error) {
	switch {
	case !addon.IsChart():
		return i.objects(ctx, addon)
	case addon.proof.Apply == "":
		return nil, nil
	}
	manifest, err := addon.shape.render(addon.proof.Apply)
	if err != nil {
		return nil, err
	}
	return decodeObjects(manifest)
}
