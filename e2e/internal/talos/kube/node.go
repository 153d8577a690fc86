package kube

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/siderolabs/talos/pkg/machinery/constants"
	"github.com/siderolabs/talos/pkg/machinery/resources/k8s"
	"github.com/siderolabs/talos/pkg/machinery/resources/runtime"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"

	"github.com/furrow-dev/furrow/e2e/internal/talos/system"
)

// nodeSpec is what the config wants on the Node.
type nodeSpec struct {
	Name, Server        string
	Labels, Annotations map[string]string
	// Taints are "EFFECT" or "VALUE:EFFECT", by key.
	Taints map[string]string
	// Stage decides the cordon.
	Stage runtime.MachineStage
}

func controlPlaneTaint() corev1.Taint {
	return corev1.Taint{Key: constants.LabelNodeRoleControlPlane, Effect: corev1.TaintEffectNoSchedule}
}

func (k *Kubernetes) nodeSpec() (nodeSpec, bool) {
	cfg := k.sys.Config.Get()
	spec := nodeSpec{
		Name: k.nodeName(), Server: kubeletServer(cfg), Stage: k.sys.Stage.Get(),
		Labels: map[string]string{}, Annotations: map[string]string{}, Taints: map[string]string{},
	}
	maps.Copy(spec.Labels, cfg.Machine().NodeLabels())
	maps.Copy(spec.Annotations, cfg.Machine().NodeAnnotations())
	maps.Copy(spec.Taints, cfg.Machine().NodeTaints())
	if k.sys.IsControlPlane() {
		spec.Labels[constants.LabelNodeRoleControlPlane] = ""
		if taint := controlPlaneTaint(); !cfg.Cluster().ScheduleOnControlPlanes() {
			spec.Taints[taint.Key] = string(taint.Effect)
		}
	}
	for _, name := range k.sys.Extensions() {
		spec.Labels[constants.K8sExtensionPrefix+name] = system.ExtensionVersion(name)
	}
	if schematic := k.sys.Machine.Image.Schematic; schematic != "" {
		spec.Annotations[constants.K8sExtensionPrefix+"schematic"] = schematic
	}
	return spec, spec.Name != ""
}

// maintainNode reports the Node and keeps it as configured. A worker does so with kubelet's rights, so
// a taint or a reserved label makes its whole update fail.
func (k *Kubernetes) maintainNode(ctx context.Context) {
	registered := false
	system.Follow(ctx, k.sys, k.nodeSpec, func(ctx context.Context, spec nodeSpec) {
		absent := fmt.Sprintf("node %q status is not available yet", spec.Name)
		if !registered {
			k.sys.NodeProblem.Set(absent)
		}
		open := func(client *kubernetes.Clientset) watcher { return client.CoreV1().Nodes().Watch }
		k.watchOne(ctx, "k8s.NodeApplyController", spec.Server, spec.Name, open, func(client *kubernetes.Clientset, change watch.Event) error {
			if change.Type == watch.Deleted {
				system.Replace(k.sys.Resources, []*k8s.NodeStatus(nil))
				k.sys.NodeProblem.Set(absent)
				return nil
			}
			if !registered {
				registered = true
				k.sys.Record("node-registered", spec.Name)
			}
			node := change.Object.(*corev1.Node)
			k.publishNode(node)
			wanted := spec.applyTo(node)
			if equality.Semantic.DeepEqual(node, wanted) {
				return nil
			}
			_, err := client.CoreV1().Nodes().Update(ctx, wanted, metav1.UpdateOptions{})
			return err
		})
	})
}

func (k *Kubernetes) publishNode(node *corev1.Node) {
	ready := slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	})
	status := k8s.NewNodeStatus(k8s.NamespaceName, node.Name)
	*status.TypedSpec() = k8s.NodeStatusSpec{
		Nodename: node.Name, NodeReady: ready, Unschedulable: node.Spec.Unschedulable, Labels: node.Labels, Annotations: node.Annotations,
	}
	system.Replace(k.sys.Resources, []*k8s.NodeStatus{status})
	problem := ""
	if !ready {
		problem = fmt.Sprintf("node %q is not ready", node.Name)
	} else if k.sys.NodeProblem.Get() != "" {
		k.sys.Record("node-ready", node.Name)
	}
	k.sys.NodeProblem.Set(problem)
}

// applyTo returns the node as the config wants it.
func (s nodeSpec) applyTo(current *corev1.Node) *corev1.Node {
	node := current.DeepCopy()
	if node.Labels == nil {
		node.Labels = map[string]string{}
	}
	if node.Annotations == nil {
		node.Annotations = map[string]string{}
	}
	applyCordon(node, s.Stage)
	own(node, constants.AnnotationOwnedLabels, node.Labels, s.Labels)
	own(node, constants.AnnotationOwnedAnnotations, node.Annotations, s.Annotations)

	spell := func(taint corev1.Taint) string { return strings.TrimPrefix(taint.Value+":"+string(taint.Effect), ":") }
	before := map[string]string{}
	for _, taint := range node.Spec.Taints {
		before[taint.Key] = spell(taint)
	}
	after := maps.Clone(before)
	own(node, constants.AnnotationOwnedTaints, after, s.Taints)
	node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, func(taint corev1.Taint) bool { return after[taint.Key] != before[taint.Key] })
	for _, key := range slices.Sorted(maps.Keys(after)) {
		if after[key] != before[key] {
			value, effect, found := strings.Cut(after[key], ":")
			if !found {
				value, effect = "", value
			}
			node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: key, Value: value, Effect: corev1.TaintEffect(effect)})
		}
	}
	return node
}

// own makes entries hold wanted. It changes and removes only the keys that an annotation lists as Talos's.
func own(node *corev1.Node, annotation string, entries, wanted map[string]string) {
	var was, now []string
	_ = json.Unmarshal([]byte(node.Annotations[annotation]), &was) // no list owns nothing
	for _, key := range was {
		delete(entries, key)
	}
	for _, key := range slices.Sorted(maps.Keys(wanted)) {
		if value, taken := entries[key]; !taken || value == wanted[key] {
			entries[key], now = wanted[key], append(now, key)
		}
	}
	delete(node.Annotations, annotation)
	if list, err := json.Marshal(now); err == nil && len(now) > 0 {
		node.Annotations[annotation] = string(list)
	}
}
