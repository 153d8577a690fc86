package snapshot

import (
	"net/netip"
	"time"
)

// Kubernetes is the new cluster as its API shows it. When the API stops answering, the objects keep
// their last known state.
type Kubernetes struct {
	ObservedAt time.Time `json:"observedAt,omitzero"`
	// Answering is true while an API server answers on a control plane's own address and the objects
	// below are in step with it.
	Answering bool   `json:"answering"`
	Error     string `json:"error,omitempty"`
	// Nodes is keyed by name; Workloads, Releases and LoadBalancers by namespace/name.
	Nodes         map[string]KubeNode     `json:"nodes,omitempty"`
	Workloads     map[string]Workload     `json:"workloads,omitempty"`
	Releases      map[string]Release      `json:"releases,omitempty"`
	LoadBalancers map[string]LoadBalancer `json:"loadBalancers,omitempty"`
	// Pods and Warnings cover only the namespaces that Furrow installs into.
	Pods     []Pod       `json:"pods,omitempty"`
	Warnings []KubeEvent `json:"warnings,omitempty"`
	// VIPLeaseHolder is the node that holds kube-vip's lease.
	VIPLeaseHolder string `json:"vipLeaseHolder,omitempty"`
}

// Furrow's marks on a Node.
const (
	// CordonAnnotation tells Furrow's own cordon from an operator's, which it leaves in place.
	CordonAnnotation = "furrow.dev/cordoned"
	// HoldTaint keeps work off a new node until it runs the cluster's Talos.
	HoldTaint = "furrow.dev/upgrading"
)

// KubeNode is a registered Node.
type KubeNode struct {
	Ready bool `json:"ready"`
	// Schedulable is true when the node is not cordoned and has no control plane taint.
	Schedulable bool              `json:"schedulable"`
	Address     netip.Addr        `json:"address,omitzero"`
	Labels      map[string]string `json:"labels,omitempty"`
	// BootID is new at each boot. It changes only once the kubelet is back.
	BootID         string `json:"bootID,omitempty"`
	KubeletVersion string `json:"kubeletVersion,omitempty"`
	// Cordoned is true when Furrow has cordoned it for a restart, and Held while it has HoldTaint.
	Cordoned bool `json:"cordoned,omitempty"`
	Held     bool `json:"held,omitempty"`
}

// Workload is a Deployment, DaemonSet or StatefulSet.
type Workload struct {
	Kind string `json:"kind"`
	// Release is the name of the Helm release that it belongs to, if any.
	Release string `json:"release,omitempty"`
	Desired int    `json:"desired"`
	Ready   int    `json:"ready"`
	// Current is true when the controller has seen the latest spec and every pod runs it.
	Current bool `json:"current"`
}

// Release is the newest revision of a Helm release.
type Release struct {
	Revision int    `json:"revision"`
	Status   string `json:"status"`
	// Digest identifies the chart version and values that Furrow installed. It is empty when somebody
	// else wrote the revision.
	Digest    string    `json:"digest,omitempty"`
	UpdatedAt time.Time `json:"updatedAt,omitzero"`
}

// LoadBalancer is a Service of that type.
type LoadBalancer struct {
	Address netip.Addr `json:"address,omitzero"`
}

// Pod is a pod, and why it is not ready.
type Pod struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Node      string `json:"node,omitempty"`
	// Workload is the key of the Deployment, DaemonSet or StatefulSet that made it.
	Workload string `json:"workload,omitempty"`
	Ready    bool   `json:"ready"`
	Restarts int    `json:"restarts,omitempty"`
	// StaticImage is the first container's image, for a static pod.
	StaticImage string `json:"staticImage,omitempty"`
	// RestartedAt is when a container that runs now last started again, on its node's clock.
	RestartedAt time.Time `json:"restartedAt,omitzero"`
	// Reason is Kubernetes's: Unschedulable, ImagePullBackOff, CrashLoopBackOff, ...
	Reason  string `json:"reason,omitempty"`
	Message string `json:"message,omitempty"`
	// Image and LastLog are those of the container that Reason is about. kube-vip's pods also have a
	// LastLog while nobody renews its lease.
	Image   string   `json:"image,omitempty"`
	LastLog []string `json:"lastLog,omitempty"`
}

// KubeEvent is a Warning event.
type KubeEvent struct {
	Namespace string    `json:"namespace"`
	Kind      string    `json:"kind"`
	Name      string    `json:"name"`
	Reason    string    `json:"reason"`
	Message   string    `json:"message"`
	At        time.Time `json:"at"`
}
