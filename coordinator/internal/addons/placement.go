package addons

import (
	"context"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/klog/v2"

	"github.com/furrow-dev/furrow/coordinator/internal/spec"
)

const (
	controlPlaneRole = "node-role.kubernetes.io/control-plane"
	// mostCandidates is how many nodes may each pull an image that only some of them will run. Registries
	// limit pulls, so in a larger cluster the guess costs more than it saves.
	mostCandidates = 5
)

// Pod is the template of one of an addon's lasting workloads.
type Pod struct {
	spec      corev1.PodSpec
	daemonSet bool
}

// Pods renders a loaded addon, and returns its DaemonSets', Deployments' and StatefulSets' pods. It needs no cluster.
func (i *Installer) Pods(ctx context.Context, addon Addon) ([]Pod, error) {
	objects, err := i.rendered(ctx, addon)
	if err != nil {
		return nil, err
	}
	var pods []Pod
	for _, object := range objects {
		kind := object.GetKind()
		if object.GetAPIVersion() != "apps/v1" || !slices.Contains([]string{"DaemonSet", "Deployment", "StatefulSet"}, kind) {
			continue
		}
		var workload struct {
			Spec struct {
				Replicas *int32                 `json:"replicas"`
				Template corev1.PodTemplateSpec `json:"template"`
			} `json:"spec"`
		}
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &workload); err != nil {
			return nil, fmt.Errorf("read %s %s of %s: %w", kind, object.GetName(), addon.Name, err)
		}
		if replicas := workload.Spec.Replicas; replicas == nil || *replicas > 0 {
			pods = append(pods, Pod{workload.Spec.Template.Spec, kind == "DaemonSet"})
		}
	}
	return pods, nil
}

// ImagesFor lists the pod's images if it will run on the node, or is likely to. It goes by taints and node
// selectors, and not by affinity. Images that need a pull secret are left out, as only kubelet has that.
func (p Pod) ImagesFor(node spec.Node, all []spec.Node) (images []string) {
	if !p.fits(node) || len(p.spec.ImagePullSecrets) > 0 {
		return nil
	}
	if !p.daemonSet && len(slices.DeleteFunc(slices.Clone(all), func(n spec.Node) bool { return !p.fits(n) })) > mostCandidates {
		return nil
	}
	for _, container := range slices.Concat(p.spec.InitContainers, p.spec.Containers) {
		if container.ImagePullPolicy != corev1.PullNever && !slices.Contains(images, container.Image) {
			images = append(images, container.Image)
		}
	}
	return images
}

func (p Pod) fits(node spec.Node) bool {
	has := labels.Set{corev1.LabelOSStable: "linux", corev1.LabelArchStable: "amd64", corev1.LabelHostname: node.Name}
	maps.Copy(has, node.Labels)
	taints := slices.Clone(node.Taints)
	if node.Role == spec.ControlPlane {
		has[controlPlaneRole] = ""
		if !node.Schedulable {
			taints = append(taints, spec.Taint{Key: controlPlaneRole, Effect: string(corev1.TaintEffectNoSchedule)})
		}
	}
	return labels.SelectorFromValidatedSet(p.spec.NodeSelector).Matches(has) && !slices.ContainsFunc(taints, p.repelledBy)
}

func (p Pod) repelledBy(t spec.Taint) bool {
	taint := corev1.Taint{Key: t.Key, Value: t.Value, Effect: corev1.TaintEffect(t.Effect)}
	return taint.Effect != corev1.TaintEffectPreferNoSchedule && !slices.ContainsFunc(p.spec.Tolerations, func(toleration corev1.Toleration) bool {
		return toleration.ToleratesTaint(klog.Background(), &taint, false)
	})
}
