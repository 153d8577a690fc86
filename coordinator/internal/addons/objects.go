package addons

import (
	"context"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/furrow-dev/furrow/coordinator/internal/kube"
)

// Objects returns what Furrow itself applies for the addon and leaves in place, beside any Helm release.
// It leaves out a manifest that would have to be downloaded or loaded.
func (a Addon) Objects() (objects []runtime.Object, err error) {
	if a.Manifest.Template != "" || a.Manifest.Inline != nil {
		own, err := NewInstaller(nil, "").objects(context.Background(), a)
		if err != nil {
			return nil, err
		}
		for _, object := range own {
			objects = append(objects, object)
		}
	}
	if a.proof.Apply == "" {
		return objects, nil
	}
	manifest, err := a.shape.render(a.proof.Apply)
	if err != nil {
		return nil, err
	}
	applied, err := kube.Decode(manifest)
	return append(objects, applied...), err
}
