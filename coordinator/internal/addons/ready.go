package addons

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/release"

	"github.com/furrow-dev/furrow/coordinator/internal/snapshot"
)

// readiness says when an addon is ready. By default that is when its release's workloads are.
type readiness struct {
	// Workloads names those of a plain manifest, which has no release to find them by.
	Workloads []string `json:"workloads"`
	// SchedulableNode replaces the default: the addon is ready once a node that takes pods is.
	SchedulableNode bool `json:"schedulableNode"`
	// Live says that the addon may have any number of workloads, none included, and that Prove reads them
	// from the API.
	Live bool `json:"live"`
	// LoadBalancer names a Service that must also have an address.
	LoadBalancer string `json:"loadBalancer"`
}

// Installed reports whether the cluster has this chart version with these values, so that Install
// would change nothing. A plain manifest leaves no record: it is installed when the workloads that
// the catalogue names for it exist, and otherwise only an Install can tell.
func (a Addon) Installed(k snapshot.Kubernetes) bool {
	if !a.IsChart() {
		return len(a.ready.Workloads) > 0 && !slices.ContainsFunc(a.ready.Workloads, func(name string) bool {
			_, exists := k.Workloads[a.key(name)]
			return !exists
		})
	}
	last := k.Releases[a.Key()]
	return last.Status == release.StatusDeployed.String() && last.Digest == a.Digest()
}

// Workloads returns, in order, the keys of the addon's workloads that exist.
func (a Addon) Workloads(k snapshot.Kubernetes) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(k.Workloads)), func(key string) bool { return !a.Has(k, key) })
}

// Has reports whether the workload with that key is the addon's.
func (a Addon) Has(k snapshot.Kubernetes, workload string) bool {
	name, here := strings.CutPrefix(workload, a.key(""))
	return here && (k.Workloads[workload].Release == a.Name || slices.Contains(a.ready.Workloads, name))
}

// Unready returns what the addon waits for, worded to follow "waiting for", or "" when it is ready.
func (a Addon) Unready(k snapshot.Kubernetes) string {
	if !k.Answering {
		return "the Kubernetes API to answer"
	}
	if a.ready.SchedulableNode {
		if anyNode(k, func(n snapshot.KubeNode) bool { return n.Ready && n.Schedulable }) {
			return ""
		}
		return "a schedulable node to be Ready"
	}
	workloads := a.Workloads(k)
	if len(workloads) == 0 && !a.ready.Live {
		return a.Name + "'s workloads to be created"
	}
	for _, key := range workloads {
		if waiting := unreadyWorkload(k, key); waiting != "" && (!a.User || k.Workloads[key].Desired > 0) {
			return waiting
		}
	}
	if name := a.ready.LoadBalancer; name != "" && !k.LoadBalancers[a.key(name)].Address.IsValid() {
		return "Service " + a.key(name) + " to get an address"
	}
	return ""
}

// unreadyWorkload asks for one ready pod, and of a DaemonSet for one on every Ready node that has a
// pod of it. So nothing waits for a node that is down or has yet to join.
func unreadyWorkload(k snapshot.Kubernetes, key string) string {
	w := k.Workloads[key]
	daemonSet := w.Kind == "DaemonSet"
	if w.Ready == 0 && (w.Desired > 0 || daemonSet) {
		return fmt.Sprintf("%s %s to have a ready pod (0 of %d)", w.Kind, key, w.Desired)
	}
	// A DaemonSet cannot finish rolling out while it has an old pod on a node that is down.
	nodeDown := anyNode(k, func(n snapshot.KubeNode) bool { return !n.Ready })
	if !w.Current && (!daemonSet || !nodeDown) {
		return fmt.Sprintf("%s %s to roll out", w.Kind, key)
	}
	for _, pod := range k.Pods {
		if daemonSet && pod.Workload == key && !pod.Ready && k.Nodes[pod.Node].Ready {
			return fmt.Sprintf("%s %s to be ready on %s", w.Kind, key, pod.Node)
		}
	}
	return ""
}

func anyNode(k snapshot.Kubernetes, matches func(snapshot.KubeNode) bool) bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(k.Nodes)), matches)
}
