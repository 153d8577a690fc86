package verify

import (
	"context"
	"fmt"
	"path"
	"slices"

	"helm.sh/helm/v3/pkg/release"
	"helm.sh/helm/v3/pkg/storage/driver"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/furrow-dev/furrow/coordinator/internal/addons"
	"github.com/furrow-dev/furrow/coordinator/internal/finding"
	"github.com/furrow-dev/furrow/coordinator/internal/kube"
	"github.com/furrow-dev/furrow/coordinator/internal/mask"
)

// checkAddon asks more than the addon's step did: every object is still there, and every replica is ready.
func (r *run) checkAddon(ctx context.Context, addon addons.Addon) (string, error) {
	objects, err := r.objectsOf(ctx, addon)
	if err == nil {
		err = r.allExist(ctx, addon, objects)
	}
	if err != nil {
		return "", err
	}
	proved := count(len(objects), "object") + " present"
	workloads, err := r.readyWorkloads(ctx, addon, objects)
	if workloads > 0 {
		proved += ", " + count(workloads, "workload") + " ready"
	}
	if err != nil || addon.Name != addons.Flux {
		return proved, err
	}
	return r.soon(ctx, func(ctx context.Context) (string, error) {
		if err := r.installer.Prove(ctx, addon, false); err != nil {
			return "", &failure{
				"Flux is not ready, or has not applied its repository", seen(byKubernetes, "%v", err),
				"Read `kubectl -n flux-system get fluxinstances,gitrepositories,kustomizations`, and check addons.gitOps.",
			}
		}
		return proved, nil
	})
}

// objectsOf lists what Furrow applies for the addon, and what its release holds.
func (r *run) objectsOf(ctx context.Context, addon addons.Addon) (objects []*unstructured.Unstructured, err error) {
	if !addon.IsChart() {
		addon, err = addon.Load(ctx, r.files)
	}
	if err == nil {
		objects, err = r.installer.Objects(ctx, addon)
	}
	if err != nil {
		return nil, skip(mask.Line("this machine cannot read its manifest: " + err.Error()))
	}
	if addon.IsChart() {
		held, err := until(ctx, min(r.Timeout, mostPatience), func(context.Context) ([]runtime.Object, error) { return r.released(addon) })
		if err != nil {
			return nil, err
		}
		for _, object := range held {
			if u, ok := object.(*unstructured.Unstructured); ok {
				objects = append(objects, u)
			}
		}
	}
	// A Job may remove itself when it is done, and a List has no name.
	return slices.DeleteFunc(objects, func(u *unstructured.Unstructured) bool { return u.GetKind() == "Job" || u.GetName() == "" }), nil
}

// released returns the objects of the addon's Helm release, which must be deployed.
func (r *run) released(addon addons.Addon) ([]runtime.Object, error) {
	switch last, exists := r.kubernetes.Load().Releases[addon.Key()]; {
	case !exists:
		return nil, &failure{
			"it is not installed", seen(byKubernetes, "namespace %s holds no release %s", addon.Namespace, addon.Name), r.askStatus("Run `furrow up -f FILE`."),
		}
	case last.Status != release.StatusDeployed.String():
		return nil, &failure{
			"its Helm release is not deployed", seen(byKubernetes, "revision %d of %s is %s", last.Revision, addon.Key(), last.Status),
			r.askStatus(fmt.Sprintf("Read `helm -n %s history %s`.", addon.Namespace, addon.Name)),
		}
	default:
		stored, err := driver.NewSecrets(r.kube.Typed.CoreV1().Secrets(addon.Namespace)).Get(fmt.Sprintf("sh.helm.release.v1.%s.v%d", addon.Name, last.Revision))
		if err != nil {
			return nil, fmt.Errorf("read release %s: %w", addon.Key(), err)
		}
		held, err := kube.Decode([]byte(stored.Manifest))
		if err != nil {
			return nil, finalError{fmt.Errorf("read release %s: %w", addon.Key(), err)}
		}
		return held, nil
	}
}

func (r *run) allExist(ctx context.Context, addon addons.Addon, objects []*unstructured.Unstructured) error {
	ctx, cancel := context.WithTimeout(ctx, r.Timeout)
	defer cancel()
	var missing []finding.Evidence
	for _, object := range objects {
		name := object.GetKind() + " " + path.Join(object.GetNamespace(), object.GetName())
		if exists, err := r.kube.Exists(ctx, object, addon.Namespace); err != nil {
			return fmt.Errorf("look for %s: %w", name, err)
		} else if !exists {
			missing = append(missing, seen(byKubernetes, "%s does not exist", name)...)
		}
	}
	if len(missing) == 0 {
		return nil
	}
	fix := "Create them again. `furrow render -f FILE --only addons` says where the manifest is from."
	if addon.IsChart() {
		fix = "Create them again. Those of a Helm release are in `helm -n " + addon.Namespace + " get manifest " + addon.Name + "`."
	}
	return &failure{fmt.Sprintf("it lacks %d of its %s", len(missing), count(len(objects), "object")), missing, fix}
}
