package verify

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/furrow-dev/furrow/coordinator/internal/addons"
	"github.com/furrow-dev/furrow/coordinator/internal/finding"
	"github.com/furrow-dev/furrow/coordinator/internal/snapshot"
)

// readyWorkloads counts the addon's workloads, in any namespace, once every replica of each is ready.
func (r *run) readyWorkloads(ctx context.Context, addon addons.Addon, objects []*unstructured.Unstructured) (int, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var listed []string
	namespaces := []string{addon.Namespace}
	for _, object := range objects {
		if object.GetAPIVersion() == "apps/v1" && slices.Contains([]string{"Deployment", "DaemonSet", "StatefulSet"}, object.GetKind()) {
			listed, namespaces = append(listed, keyOf(addon, object)), append(namespaces, path.Dir(keyOf(addon, object)))
		}
	}
	view := &r.kubernetes
	if len(slices.Compact(slices.Clone(namespaces))) > 1 {
		view = new(atomic.Pointer[snapshot.Kubernetes])
		view.Store(&snapshot.Kubernetes{Error: "no answer yet"})
		go r.observe(ctx, namespaces, func(k snapshot.Kubernetes) { view.Store(&k) })
	}
	return until(ctx, min(r.Timeout, mostPatience), func(context.Context) (int, error) {
		k := *view.Load()
		if !k.Answering {
			return 0, fmt.Errorf("watch the workloads of %s: %s", addon.Name, k.Error)
		}
		keys := slices.Compact(slices.Sorted(slices.Values(append(madeByOperator(addon, k), listed...))))
		if evidence := unreadyWorkloads(k, keys, scaledToZero(addon, objects)); len(evidence) > 0 {
			return 0, &failure{"not all of its pods are ready", evidence, r.askStatus("Read `kubectl describe pods` there, and their logs.")}
		}
		return len(keys), nil
	})
}

// madeByOperator lists what Longhorn's manager and Flux's operator run, such as the CSI plugin and the controllers.
func madeByOperator(addon addons.Addon, k snapshot.Kubernetes) (keys []string) {
	for key := range k.Workloads {
		if (addon.Name == addons.Longhorn || addon.Name == addons.Flux) && path.Dir(key) == addon.Namespace {
			keys = append(keys, key)
		}
	}
	return keys
}

func keyOf(addon addons.Addon, object *unstructured.Unstructured) string {
	return cmp.Or(object.GetNamespace(), addon.Namespace) + "/" + object.GetName()
}

// scaledToZero lists the keys of the workloads that are meant to have no pod.
func scaledToZero(addon addons.Addon, objects []*unstructured.Unstructured) (keys []string) {
	for _, object := range objects {
		if replicas, set, _ := unstructured.NestedInt64(object.Object, "spec", "replicas"); set && replicas == 0 {
			keys = append(keys, keyOf(addon, object))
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
