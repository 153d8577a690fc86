package kube

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/furrow-dev/furrow/coordinator/internal/snapshot"
)

const (
	// VIPLease is the Lease in kube-system that kube-vip's instances compete for.
	VIPLease = "plndr-cp-lock"
	// maxWarnings bounds the snapshot; the newest are kept.
	maxWarnings = 200
)

// view is everything that one session watches.
type view struct {
	nodes         table[snapshot.KubeNode]
	deployments   table[snapshot.Workload]
	daemonSets    table[snapshot.Workload]
	statefulSets  table[snapshot.Workload]
	revisions     table[revision]
	loadBalancers table[snapshot.LoadBalancer]
	vip           vipWatch
	pods          table[pod]
	warnings      table[snapshot.KubeEvent]
}

func (v *view) feeds(c *Client, namespaces []string) []feed {
	core, apps := c.Typed.CoreV1(), c.Typed.AppsV1()
	secrets := c.metadata.Resource(corev1.SchemeGroupVersion.WithResource("secrets"))
	leases := c.Typed.CoordinationV1().Leases(metav1.NamespaceSystem)
	var all metav1.ListOptions
	feeds := []feed{
		newFeed("nodes", core.Nodes(), all, &v.nodes, summariseNode),
		newFeed("deployments", apps.Deployments(""), all, &v.deployments, summariseDeployment),
		newFeed("daemon sets", apps.DaemonSets(""), all, &v.daemonSets, summariseDaemonSet),
		newFeed("stateful sets", apps.StatefulSets(""), all, &v.statefulSets, summariseStatefulSet),
		newFeed("services", core.Services(""), all, &v.loadBalancers, summariseService),
		newFeed("Helm releases", secrets, metav1.ListOptions{LabelSelector: "owner=helm"}, &v.revisions, summariseRevision),
		newFeed("the VIP's lease", leases, metav1.ListOptions{FieldSelector: "metadata.name=" + VIPLease}, &v.vip.holders, v.vip.summariseLease),
	}
	warnings := metav1.ListOptions{FieldSelector: "type=" + corev1.EventTypeWarning}
	for _, namespace := range slices.Compact(slices.Sorted(slices.Values(namespaces))) {
		feeds = append(feeds,
			newFeed("pods in "+namespace, core.Pods(namespace), all, &v.pods, summarisePod),
			newFeed("events in "+namespace, core.Events(namespace), warnings, &v.warnings, summariseEvent),
		)
	}
	return feeds
}

func (v *view) snapshot(pods []snapshot.Pod) snapshot.Kubernetes {
	workloads := map[string]snapshot.Workload{}
	for _, kind := range []*table[snapshot.Workload]{&v.statefulSets, &v.daemonSets, &v.deployments} {
		maps.Copy(workloads, kind.clone())
	}
	releases := map[string]snapshot.Release{}
	for _, r := range v.revisions.clone() {
		if r.Revision > releases[r.key].Revision {
			releases[r.key] = r.Release
		}
	}
	warnings := slices.SortedFunc(maps.Values(v.warnings.clone()), func(a, b snapshot.KubeEvent) int {
		return cmp.Or(a.At.Compare(b.At), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name),
			cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Reason, b.Reason), cmp.Compare(a.Message, b.Message))
	})
	return snapshot.Kubernetes{
		Answering:      true,
		Nodes:          v.nodes.clone(),
		Workloads:      workloads,
		Releases:       releases,
		LoadBalancers:  v.loadBalancers.clone(),
		Pods:           v.vip.attach(pods),
		Warnings:       warnings[max(0, len(warnings)-maxWarnings):],
		VIPLeaseHolder: v.vip.holders.clone()[metav1.NamespaceSystem+"/"+VIPLease],
	}
}
