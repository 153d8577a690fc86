package kube

import (
	"cmp"
	"net/netip"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/furrow-dev/furrow/coordinator/internal/snapshot"
)

const (
	controlPlaneTaint = "node-role.kubernetes.io/control-plane"
	releaseAnnotation = "meta.helm.sh/release-name"
	// addonAnnotation is on the workloads of addons that are plain manifests.
	addonAnnotation = "furrow.dev/addon"
)

// releaseOf names the addon that a workload belongs to.
func releaseOf(annotations map[string]string) string {
	return cmp.Or(annotations[releaseAnnotation], annotations[addonAnnotation])
}

func summariseNode(node *corev1.Node) (snapshot.KubeNode, bool) {
	reserved := slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool {
		return t.Key == controlPlaneTaint && t.Effect != corev1.TaintEffectPreferNoSchedule
	})
	summary := snapshot.KubeNode{
		Ready: slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
			return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
		}),
		Schedulable: !node.Spec.Unschedulable && !reserved,
		Labels:      node.Labels,
		BootID:      node.Status.NodeInfo.BootID, KubeletVersion: node.Status.NodeInfo.KubeletVersion,
		Cordoned: node.Annotations[snapshot.CordonAnnotation] != "",
		Held:     slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == snapshot.HoldTaint }),
	}
	for _, a := range node.Status.Addresses {
		if address, err := netip.ParseAddr(a.Address); err == nil && a.Type == corev1.NodeInternalIP {
			summary.Address = address
			break
		}
	}
	return summary, true
}

func summariseDeployment(d *appsv1.Deployment) (snapshot.Workload, bool) {
	desired, s := ptr.Deref(d.Spec.Replicas, 1), d.Status
	return snapshot.Workload{
		Kind: "Deployment", Release: releaseOf(d.Annotations),
		Desired: int(desired), Ready: int(s.ReadyReplicas),
		Current: s.ObservedGeneration >= d.Generation && s.UpdatedReplicas == desired && s.Replicas == desired,
	}, true
}

func summariseDaemonSet(d *appsv1.DaemonSet) (snapshot.Workload, bool) {
	s := d.Status
	return snapshot.Workload{
		Kind: "DaemonSet", Release: releaseOf(d.Annotations),
		Desired: int(s.DesiredNumberScheduled), Ready: int(s.NumberReady),
		Current: s.ObservedGeneration >= d.Generation && s.UpdatedNumberScheduled == s.DesiredNumberScheduled,
	}, true
}

func summariseStatefulSet(set *appsv1.StatefulSet) (snapshot.Workload, bool) {
	desired, s := ptr.Deref(set.Spec.Replicas, 1), set.Status
	return snapshot.Workload{
		Kind: "StatefulSet", Release: releaseOf(set.Annotations),
		Desired: int(desired), Ready: int(s.ReadyReplicas),
		Current: s.ObservedGeneration >= set.Generation && s.UpdatedReplicas == desired,
	}, true
}

func summariseService(service *corev1.Service) (snapshot.LoadBalancer, bool) {
	return snapshot.LoadBalancer{Address: LoadBalancerAddress(service)}, service.Spec.Type == corev1.ServiceTypeLoadBalancer
}

// LoadBalancerAddress returns the address assigned to a Service, or the zero Addr.
func LoadBalancerAddress(service *corev1.Service) netip.Addr {
	for _, ingress := range service.Status.LoadBalancer.Ingress {
		if address, err := netip.ParseAddr(ingress.IP); err == nil {
			return address
		}
	}
	return netip.Addr{}
}

func summariseEvent(event *corev1.Event) (snapshot.KubeEvent, bool) {
	// Which of these are set depends on the events API that the reporter uses.
	times := []time.Time{event.CreationTimestamp.Time, event.LastTimestamp.Time, event.EventTime.Time}
	if event.Series != nil {
		times = append(times, event.Series.LastObservedTime.Time)
	}
	return snapshot.KubeEvent{
		Namespace: event.Namespace, Kind: event.InvolvedObject.Kind, Name: event.InvolvedObject.Name,
		Reason: event.Reason, Message: event.Message, At: slices.MaxFunc(times, time.Time.Compare).UTC(),
	}, event.Type == corev1.EventTypeWarning
}
