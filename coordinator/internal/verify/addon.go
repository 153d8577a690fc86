package verify

import (
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/release"
	"helm.sh/helm/v3/pkg/storage/driver"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/furrow-dev/furrow/coordinator/internal/addons"
	"github.com/furrow-dev/furrow/coordinator/internal/finding"
	"github.com/furrow-dev/furrow/coordinator/internal/kube"
	"github.com/furrow-dev/furrow/coordinator/internal/snapshot"
)

// checkAddon asks more than the addon's step did: every object is still there, and every replica is ready.
func (r *run) checkAddon(ctx context.Context, addon addons.Addon) (string, error) {
	objects, err := until(ctx, min(r.Timeout, mostPatience), func(ctx context.Context) ([]*unstructured.Unstructured, error) {
		return r.objectsOf(ctx, addon)
	})
	if err == nil {
		err = r.allExist(ctx, addon, objects)
	}
	if err != nil {
		return "", err
	}
	return r.soon(ctx, func(context.Context) (string, error) {
		k := *r.kubernetes.Load()
		keys := workloadsOf(addon, k)
		if evidence := unreadyWorkloads(k, keys, scaledToZero(addon, objects)); len(evidence) > 0 {
			return "", &failure{
				"not all of its pods are ready", evidence,
				r.askStatus(fmt.Sprintf("Read `kubectl -n %s describe pods` and their logs.", addon.Namespace)),
			}
		}
		if len(keys) == 0 {
			return count(len(objects), "object") + " present", nil
		}
		return count(len(objects), "object") + " present, " + count(len(keys), "workload") + " ready", nil
	})
}

// objectsOf lists what the addon's release holds, and what Furrow applies beside it.
func (r *run) objectsOf(ctx context.Context, addon addons.Addon) ([]*unstructured.Unstructured, error) {
	objects, err := addon.Objects()
	if err != nil {
		return nil, finalError{err}
	}
	k := *r.kubernetes.Load()
	last, released := k.Releases[addon.Key()]
	switch {
	case !released && !addon.Installed(k):
		return nil, &failure{
			"it is not installed", seen(byKubernetes, "namespace %s holds neither its release nor all of its workloads", addon.Namespace),
			r.askStatus("Run `furrow up -f FILE`."),
		}
	case released && last.Status != release.StatusDeployed.String():
		return nil, &failure{
			"its Helm release is not deployed", seen(byKubernetes, "revision %d of %s is %s", last.Revision, addon.Key(), last.Status),
			r.askStatus(fmt.Sprintf("Read `helm -n %s history %s`.", addon.Namespace, path.Base(addon.Key()))),
		}
	case released && ctx.Err() == nil:
		key := fmt.Sprintf("sh.helm.release.v1.%s.v%d", path.Base(addon.Key()), last.Revision)
		stored, err := driver.NewSecrets(r.kube.Typed.CoreV1().Secrets(addon.Namespace)).Get(key)
		if err != nil {
			return nil, fmt.Errorf("read release %s: %w", addon.Key(), err)
		}
		held, err := kube.Decode([]byte(stored.Manifest))
		if err != nil {
			return nil, finalError{fmt.Errorf("read release %s: %w", addon.Key(), err)}
		}
		objects = append(objects, held...)
	}
	var lasting []*unstructured.Unstructured
	for _, object := range objects {
		// A Job may remove itself when it is done, and a List has no name.
		if u, ok := object.(*unstructured.Unstructured); ok && u.GetKind() != "Job" && u.GetName() != "" {
			lasting = append(lasting, u)
		}
	}
	return lasting, ctx.Err()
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
	return &failure{
		fmt.Sprintf("it lacks %d of its %s", len(missing), count(len(objects), "object")), missing,
		"Create them again. Those of a Helm release are in `helm -n " + addon.Namespace + " get manifest " + path.Base(addon.Key()) + "`.",
	}
}

// workloadsOf adds to Longhorn's release what its manager makes, such as the CSI plugin.
func workloadsOf(addon addons.Addon, k snapshot.Kubernetes) []string {
	if addon.Name != addons.Longhorn {
		return addon.Workloads(k)
	}
	return slices.DeleteFunc(slices.Sorted(maps.Keys(k.Workloads)), func(key string) bool { return path.Dir(key) != addon.Namespace })
}

// scaledToZero lists the keys of the workloads that are meant to have no pod.
func scaledToZero(addon addons.Addon, objects []*unstructured.Unstructured) (keys []string) {
	for _, object := range objects {
		if replicas, set, _ := unstructured.NestedInt64(object.Object, "spec", "replicas"); set && replicas == 0 {
			keys = append(keys, addon.Namespace+"/"+object.GetName())
		}
	}
	return keys
}

func unreadyWorkloads(k snapshot.Kubernetes, keys, idle []string) (evidence []finding.Evidence) {
	for _, key := range keys {
		switch w := k.Workloads[key]; {
		case w.Desired == 0 && !slices.Contains(idle, key):
			evidence = append(evidence, seen(byKubernetes, "%s %s wants no pod at all", w.Kind, key)...)
		case w.Ready < w.Desired:
			evidence = append(evidence, seen(byKubernetes, "%s %s has %d of %d pods ready", w.Kind, key, w.Ready, w.Desired)...)
		case !w.Current:
			evidence = append(evidence, seen(byKubernetes, "%s %s has not finished rolling out", w.Kind, key)...)
		}
		for _, pod := range k.Pods {
			// A pod that was evicted stays, although its workload has made another.
			if w := k.Workloads[key]; pod.Workload == key && !pod.Ready && w.Ready < w.Desired {
				evidence = append(evidence, podTrouble(k, pod.Namespace, pod.Name)...)
			}
		}
	}
	return evidence
}

// podTrouble says why a pod is not ready, with its last warning and the end of its log.
func podTrouble(k snapshot.Kubernetes, namespace, name string) (evidence []finding.Evidence) {
	for _, pod := range k.Pods {
		if pod.Namespace != namespace || pod.Name != name {
			continue
		}
		why := slices.DeleteFunc([]string{"pod " + name + " is not ready", pod.Reason, pod.Message}, func(s string) bool { return s == "" })
		if pod.Node != "" {
			why[0] += " on " + pod.Node
		}
		evidence = seen(byKubernetes, "%s", strings.Join(why, ": "))
		if n := len(pod.LastLog); n > 0 {
			evidence = append(evidence, seen("log of "+name, "%s", pod.LastLog[n-1])...)
		}
	}
	return append(evidence, lastWarning(k, namespace, name)...)
}

func lastWarning(k snapshot.Kubernetes, namespace, name string) []finding.Evidence {
	for _, event := range slices.Backward(k.Warnings) {
		// Whether a pod still waits for the scheduler is in its own status.
		if event.Namespace == namespace && event.Name == name && event.Reason != "FailedScheduling" {
			return []finding.Evidence{finding.Seen(byKubernetes, event.At, "%s %s: %s: %s", event.Kind, name, event.Reason, event.Message)}
		}
	}
	return nil
}
