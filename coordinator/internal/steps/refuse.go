package steps

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/furrow-dev/furrow/coordinator/internal/record"
	"github.com/furrow-dev/furrow/coordinator/internal/spec"
	"github.com/furrow-dev/furrow/harvester"
)

const fixed = "it is fixed once the cluster exists; change it back, or destroy the cluster first"

// refusals lists what is wrong with a change: by key, and then node by node.
func refusals(r record.Record, next spec.Spec, changes []spec.Change) (refused RefusedChanges) {
	for _, change := range changes {
		if why := refuseKey(r, next, change.Key); why != "" {
			refused = append(refused, Refusal{change, why})
		}
	}
	before, after := nodesByName(r.Spec), nodesByName(next)
	for _, node := range next.Nodes() {
		if was, existed := before[node.Name]; existed {
			refused = append(refused, refuseReshaping(was, node)...)
		} else if why := refuseAddition(r, next, node); why != "" {
			refused = append(refused, Refusal{spec.Change{Key: node.Name, From: "absent", To: "present"}, why})
		}
	}
	for _, node := range r.Spec.Nodes() {
		if _, stays := after[node.Name]; !stays && !r.Done(Etcd.Name()) {
			refused = append(refused, Refusal{spec.Change{Key: node.Name, From: "present", To: "absent"},
				"nodes are removed only once the Kubernetes API runs; finish this build first, or destroy the cluster"})
		}
	}
	return refused
}

// refuseKey says why the key may not change, or is empty.
func refuseKey(r record.Record, next spec.Spec, key string) string {
	switch {
	case under(key, "providerConfig.harvester.kubeconfigPath", "providerConfig.harvester.imageName"):
	case under(key, "provider", "providerConfig", "cluster.name", "network.addressing"):
		return fixed
	case under(key, "images.registry") && r.Owner != harvester.OwnerWorkstation:
		return fmt.Sprintf("the coordinator does not redeploy itself; run `furrow pivot %s --back` first", r.Name())
	case !r.Configuring:
	case under(key, "kubernetes"):
		return refuseKubernetes(r, next)
	case under(key, "network.loadBalancerPool"):
		if next.Network.LoadBalancerPool.IsZero() {
			return "Services have addresses from the pool; it can change, but not go"
		}
	case under(key, "network.podCIDR", "network.serviceCIDR"):
		return "every pod and Service has its address from it, and Kubernetes cannot renumber them; change it back, or build a new cluster"
	case under(key, "network.vip", "network.vipMode"):
		return "every node's config and every kubeconfig depend on it; change it back, or build a new cluster"
	case under(key, configKeys()...), under(key, "network.jumboFrames"):
	case under(key, "network", "agent", "addons.cni", "addons.storage", "addons.loadBalancer"):
		return fixed
	}
	return ""
}

func refuseKubernetes(r record.Record, next spec.Spec) string {
	from, to := minor(r.Spec.Kubernetes.Version), minor(next.Kubernetes.Version)
	switch {
	case !r.Done(Etcd.Name()):
		return "the cluster is still being built; finish that first, or destroy it"
	case to < from:
		return "Kubernetes cannot go back to an earlier minor release; change it back, or restore a snapshot from before the upgrade"
	case to > from+1:
		return fmt.Sprintf("Kubernetes is upgraded one minor release at a time; go to 1.%d first", from+1)
	case to > from && open(r, Manifests.Name()):
		return "the last Kubernetes upgrade has not finished; wait for it"
	}
	return ""
}

// minor reads a version that the spec has checked.
func minor(version string) int {
	_, rest, _ := strings.Cut(version, ".")
	digits, _, _ := strings.Cut(rest, ".")
	number, _ := strconv.Atoi(digits)
	return number
}

func refuseAddition(r record.Record, next spec.Spec, node spec.Node) string {
	upgrading := minor(next.Kubernetes.Version) != minor(r.Spec.Kubernetes.Version) || slices.ContainsFunc(r.Spec.Nodes(), func(n spec.Node) bool {
		return open(r, APIServer.Of(n.Name))
	})
	switch old := r.Nodes[node.Name]; {
	case old.RemovalApproved && !old.Removed:
		return "its removal is under way; add it again once that has finished"
	case r.Configuring && upgrading:
		return "its kubelet would be newer than the API servers; add nodes before or after a Kubernetes upgrade"
	}
	return ""
}

// refuseReshaping lists what a machine that exists cannot take.
func refuseReshaping(was, node spec.Node) (refused RefusedChanges) {
	const newPool = "; change it back, or add a pool that has it and remove this one"
	refuse := func(what, from, to, why string) {
		if from != to {
			refused = append(refused, Refusal{spec.Change{Key: node.Name + " " + what, From: from, To: to}, why})
		}
	}
	shrinks := func(what string, from, to int) {
		refuse(what, strconv.Itoa(from), strconv.Itoa(min(from, to)), "a disk can grow but not shrink"+newPool)
	}
	shrinks("diskGB", was.DiskGB, node.DiskGB)
	refuse("extraDisks", strconv.Itoa(len(was.Volumes)), strconv.Itoa(len(node.Volumes)), "a machine keeps its number of disks"+newPool)
	for i, volume := range was.Volumes[:min(len(was.Volumes), len(node.Volumes))] {
		shrinks(fmt.Sprintf("extraDisks[%d].sizeGB", i), volume.SizeGB, node.Volumes[i].SizeGB)
		refuse("storageClass", volume.StorageClass, node.Volumes[i].StorageClass, "a disk cannot move to another class"+newPool)
	}
	refuse("taints", fmt.Sprint(was.Taints), fmt.Sprint(node.Taints), "a kubelet sets them only when it first registers"+newPool)
	refuse("MAC", was.MAC, node.MAC, "a machine keeps its MAC; only append to the list")
	refuse("address", was.Address.String(), node.Address.String(), "a machine keeps its address; only append to the list")
	if node.Role == spec.ControlPlane {
		refuse("runs workloads", strconv.FormatBool(was.Schedulable), strconv.FormatBool(node.Schedulable),
			"having untainted workers or not decides where pods and volumes live, so the first cannot be added nor the last removed")
	}
	return refused
}
