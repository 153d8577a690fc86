package harvester

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// schedule binds a pod to the best host, or says in the scheduler's words why none will do.
func (c *controller) schedule(ctx context.Context, w *world, pod *corev1.Pod) error {
	about := c.api.pods.reference(pod)
	host, why := w.pickHost(pod)
	if host == nil {
		message := fmt.Sprintf("0/%d nodes are available: %s.", len(w.nodes), why)
		return errors.Join(c.once("unschedulable/"+string(pod.UID), message, func() error {
			pod.Status.Conditions = []corev1.PodCondition{{
				Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable, Message: message,
			}}
			return c.api.pods.update(ctx, pod, "status")
		}), c.event(ctx, about, corev1.EventTypeWarning, "default-scheduler", "FailedScheduling", message))
	}
	binding := jsonText(corev1.Binding{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Binding"}, ObjectMeta: named(pod.Namespace, pod.Name),
		Target: corev1.ObjectReference{Kind: "Node", Name: host.Name},
	})
	defer c.api.pods.noteWrite()
	if _, err := c.api.do(ctx, c.api.rest.Post().AbsPath(c.api.pods.pathOf(pod, "binding")).Body([]byte(binding))); err != nil {
		return fmt.Errorf("bind pod: %w", err)
	}
	pod.Spec.NodeName = host.Name
	return c.event(ctx, about, corev1.EventTypeNormal, "default-scheduler", "Scheduled",
		fmt.Sprintf("Successfully assigned %s/%s to %s", pod.Namespace, pod.Name, host.Name))
}

// pickHost prefers the host that breaks the least soft anti-affinity, and then that with the most memory free.
func (w *world) pickHost(pod *corev1.Pod) (host *corev1.Node, why string) {
	for _, source := range pod.Spec.Volumes {
		if source.PersistentVolumeClaim == nil {
			continue
		}
		if claim := find(w.claims, pod.Namespace, source.PersistentVolumeClaim.ClaimName); claim == nil || claim.Status.Phase != corev1.ClaimBound {
			return nil, "pod has unbound immediate PersistentVolumeClaims"
		}
	}
	var fitting []*corev1.Node
	objections := map[string]int{}
	for _, node := range w.nodes {
		if objection := w.objection(pod, node); objection != "" {
			objections[objection]++
		} else {
			fitting = append(fitting, node)
		}
	}
	if len(fitting) == 0 {
		var reasons []string
		for objection, count := range objections {
			reasons = append(reasons, fmt.Sprint(count, " ", objection))
		}
		slices.Sort(reasons)
		return nil, strings.Join(reasons, ", ")
	}
	return slices.MinFunc(fitting, func(a, b *corev1.Node) int {
		return cmp.Or(cmp.Compare(w.penalty(pod, a), w.penalty(pod, b)),
			cmp.Compare(unrequested(b, w.pods, corev1.ResourceMemory), unrequested(a, w.pods, corev1.ResourceMemory)))
	}), ""
}

func (w *world) objection(pod *corev1.Pod, node *corev1.Node) string {
	clashes := func(term corev1.PodAffinityTerm) bool { return w.neighbours(pod, node, term) > 0 }
	switch {
	case node.Spec.Unschedulable:
		return "node(s) were unschedulable"
	case !selects(pod, node):
		return "node(s) didn't match Pod's node affinity/selector"
	case requestOf(pod, corev1.ResourceMemory) > unrequested(node, w.pods, corev1.ResourceMemory):
		return "Insufficient memory"
	case requestOf(pod, corev1.ResourceCPU) > unrequested(node, w.pods, corev1.ResourceCPU):
		return "Insufficient cpu"
	case slices.ContainsFunc(antiAffinity(pod).RequiredDuringSchedulingIgnoredDuringExecution, clashes):
		return "node(s) didn't match pod anti-affinity rules"
	}
	return ""
}

func affinity(pod *corev1.Pod) *corev1.Affinity { return cmp.Or(pod.Spec.Affinity, &corev1.Affinity{}) }

func antiAffinity(pod *corev1.Pod) *corev1.PodAntiAffinity {
	return cmp.Or(affinity(pod).PodAntiAffinity, &corev1.PodAntiAffinity{})
}

func (w *world) penalty(pod *corev1.Pod, node *corev1.Node) int {
	var total int
	for _, rule := range antiAffinity(pod).PreferredDuringSchedulingIgnoredDuringExecution {
		total += int(rule.Weight) * w.neighbours(pod, node, rule.PodAffinityTerm)
	}
	return total
}

// neighbours counts the pods that a term selects in the node's topology domain.
func (w *world) neighbours(pod *corev1.Pod, node *corev1.Node, term corev1.PodAffinityTerm) int {
	domain, labelled := node.Labels[term.TopologyKey]
	var count int
	for _, other := range w.pods {
		host := find(w.nodes, "", other.Spec.NodeName)
		if labelled && host != nil && host.Labels[term.TopologyKey] == domain && other.Namespace == pod.Namespace && matches(term.LabelSelector, other.Labels) {
			count++
		}
	}
	return count
}

func selects(pod *corev1.Pod, node *corev1.Node) bool {
	required := cmp.Or(affinity(pod).NodeAffinity, &corev1.NodeAffinity{}).RequiredDuringSchedulingIgnoredDuringExecution
	if required == nil {
		required = &corev1.NodeSelector{NodeSelectorTerms: make([]corev1.NodeSelectorTerm, 1)}
	}
	return slices.ContainsFunc(required.NodeSelectorTerms, func(term corev1.NodeSelectorTerm) bool {
		selector := &metav1.LabelSelector{MatchLabels: pod.Spec.NodeSelector}
		for _, r := range term.MatchExpressions {
			selector.MatchExpressions = append(selector.MatchExpressions,
				metav1.LabelSelectorRequirement{Key: r.Key, Operator: metav1.LabelSelectorOperator(r.Operator), Values: r.Values})
		}
		return matches(selector, node.Labels)
	})
}

func matches(selector *metav1.LabelSelector, set labels.Set) bool {
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	return err == nil && parsed.Matches(set)
}

// requestOf is in thousandths of the resource's unit, as is unrequested.
func requestOf(pod *corev1.Pod, name corev1.ResourceName) int64 {
	var total int64
	for _, container := range pod.Spec.Containers {
		request := container.Resources.Requests[name]
		total += request.MilliValue()
	}
	return total
}

func unrequested(node *corev1.Node, pods []*corev1.Pod, name corev1.ResourceName) int64 {
	allocatable := node.Status.Allocatable[name]
	free := allocatable.MilliValue()
	for _, pod := range pods {
		if pod.Spec.NodeName == node.Name {
			free -= requestOf(pod, name)
		}
	}
	return free
}
