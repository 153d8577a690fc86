package addons

import (
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/furrow-dev/furrow/coordinator/internal/kube"
)

// Objects returns what Furrow itself applies for the addon and leaves in place, beside any Helm release.
func (a Addon) Objects() (objects []runtime.Object, err error) {
	for _, file := range []string{a.manifest, a.proof.Apply} {
		if file == "" {
			continue
		}
		manifest, err := a.shape.render(file)
		if err != nil {
			return nil, err
		}
		decoded, err := kube.Decode(manifest)
		if err != nil {
			return nil, err
		}
		objects = append(objects, decoded...)
	}
	return objects, nil
}
