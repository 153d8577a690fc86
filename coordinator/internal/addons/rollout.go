package addons

import (
	"context"
	"errors"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

// rollout is how far a workload's present template has come.
type rollout struct {
	metav1.ObjectMeta
	kind     string
	observed int64
	// needed pods must be updated and enough ready. old counts those of an earlier template.
	needed, enough, updated, ready, old int32
}

// proveRollout reads the addon's workloads, in any namespace, from the API. A snapshot will not do just
// after a write: it may show the new release beside the old workloads, all ready.
func (i *Installer) proveRollout(ctx context.Context, addon Addon) error {
	rollouts, err := i.rollouts(ctx)
	if err != nil {
		return fmt.Errorf("read the workloads of %s: %w", addon.Name, err)
	}
	for _, r := range rollouts {
		done := r.observed >= r.Generation && r.updated >= r.needed && r.ready >= r.enough && r.old <= 0
		if !done && addon.made(r.Annotations) {
			return transient(ReasonNotReady, "%s %s/%s to roll out (%d of %d pods are new, %d ready)", r.kind, r.Namespace, r.Name, r.updated, r.needed, r.ready)
		}
	}
	return nil
}

func (a Addon) made(annotations map[string]string) bool {
	if a.IsChart() {
		return annotations["meta.helm.sh/release-name"] == a.Name && annotations["meta.helm.sh/release-namespace"] == a.Namespace
	}
	return annotations[addonAnnotation] == a.Name
}

// rollouts allows for a pod of each workload on every node that is down.
func (i *Installer) rollouts(ctx context.Context) ([]rollout, error) {
	apps, all := i.client.Typed.AppsV1(), metav1.ListOptions{}
	nodes, nodesErr := i.client.Typed.CoreV1().Nodes().List(ctx, all)
	deployments, deploymentsErr := apps.Deployments("").List(ctx, all)
	daemonSets, daemonSetsErr := apps.DaemonSets("").List(ctx, all)
	statefulSets, statefulSetsErr := apps.StatefulSets("").List(ctx, all)
	if err := errors.Join(nodesErr, deploymentsErr, daemonSetsErr, statefulSetsErr); err != nil {
		return nil, err
	}
	down := int32(len(slices.DeleteFunc(nodes.Items, nodeReady)))
	allBut := func(pods int32) int32 { return max(pods-down, min(pods, 1)) }
	var rollouts []rollout
	for _, d := range deployments.Items {
		s, desired := d.Status, ptr.Deref(d.Spec.Replicas, 1)
		// One ready pod shows that the template works. Others may lack a node of their own.
		rollouts = append(rollouts, rollout{d.ObjectMeta, "Deployment", s.ObservedGeneration, desired, min(desired, 1), s.UpdatedReplicas, s.ReadyReplicas, s.Replicas - s.UpdatedReplicas})
	}
	for _, d := range daemonSets.Items {
		s, pods := d.Status, allBut(d.Status.DesiredNumberScheduled)
		if d.Spec.UpdateStrategy.Type == appsv1.OnDeleteDaemonSetStrategyType {
			s.UpdatedNumberScheduled = pods
		}
		rollouts = append(rollouts, rollout{d.ObjectMeta, "DaemonSet", s.ObservedGeneration, pods, pods, s.UpdatedNumberScheduled, s.NumberReady, 0})
	}
	for _, set := range statefulSets.Items {
		s, pods := set.Status, allBut(ptr.Deref(set.Spec.Replicas, 1))
		if set.Spec.UpdateStrategy.Type == appsv1.OnDeleteStatefulSetStrategyType {
			s.UpdatedReplicas = pods
		}
		rollouts = append(rollouts, rollout{set.ObjectMeta, "StatefulSet", s.ObservedGeneration, pods, pods, s.UpdatedReplicas, s.ReadyReplicas, 0})
	}
	return rollouts, nil
}

func nodeReady(node corev1.Node) bool {
	return slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	})
}
