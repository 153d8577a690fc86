package backup

import (
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/furrow-dev/furrow/coordinator/internal/record"
	"github.com/furrow-dev/furrow/coordinator/internal/spec"
	"github.com/furrow-dev/furrow/coordinator/internal/steps"
	"github.com/furrow-dev/furrow/harvester"
)

// DataPath is where, in dir, a restore keeps etcd's prepared data.
func DataPath(dir string, restore record.Restore) string {
	return filepath.Join(dir, restore.SHA256+".db")
}

// ControlPlanes names the cluster's control plane VMs, also those that the record lacks: each holds a
// member of the lost etcd, and enough of them would bring it back beside the restored one.
func ControlPlanes(r record.Record, seen harvester.State) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(seen.VMs)), func(name string) bool { return !seen.VMs[name].Ours || !r.IsControlPlane(name) })
}

// Restored is the record that a restore starts from. The snapshot's own says what the cluster is, since it
// matches etcd's data. Harvester says which machines there are. The workstation's copy, which may be older,
// newer or zero, only keeps incarnations from being used twice, and has this machine's ports.
func Restored(taken, local record.Record, seen harvester.State, restore record.Restore) record.Record {
	r := taken.Migrated().Clone()
	restore.Endpoint = taken.Endpoint()
	r.Restore, r.Backup, r.Bootstrap.Latched = restore, record.Backup{}, false
	r.Owner, r.Revision, r.Ports = harvester.OwnerWorkstation, max(taken.Revision, local.Revision)+1, local.Ports
	clear(r.Reported)
	for _, kind := range []steps.Kind{steps.Etcd, steps.VIP, steps.Agents} {
		delete(r.Steps, kind.Name())
	}
	steps.ReopenPivot(&r)

	used := lastIncarnations(r, local, seen)
	for _, node := range r.Spec.Nodes() {
		if node.Role == spec.ControlPlane {
			renew(&r, node.Name, used[node.Name]+1)
		} else {
			followWorker(&r, node.Name, seen.VMs[node.Name], used[node.Name])
		}
		delete(used, node.Name)
	}
	for name, last := range used {
		setAside(&r, name, seen.VMs[name], last)
	}
	// Without a VIP this address is the endpoint, and the same MAC is the best chance of getting it again.
	if first := r.Bootstrap.Node; !r.Spec.Network.VIP.IsValid() {
		node := r.Nodes[first]
		node.MAC = taken.Nodes[first].MAC
		r.Nodes[first] = node
	}
	return r
}

func renew(r *record.Record, name string, incarnation int) {
	r.Incarnate(name, incarnation)
	steps.ReopenNode(r, name)
}

// followWorker makes a worker's entry that of its present VM. One with no VM is left to healing.
func followWorker(r *record.Record, name string, vm harvester.VM, last int) {
	switch node := r.Nodes[name]; {
	case vm.Ours && !vm.Deleting && vm.Incarnation == node.Incarnation:
		node.VMUID, node.Replacing = vm.UID, ""
		r.Nodes[name] = node
		delete(r.Steps, steps.Replace.Of(name))
	case vm.Ours && !vm.Deleting:
		renew(r, name, vm.Incarnation)
	case last > node.Incarnation:
		renew(r, name, last+1)
	}
}

// setAside handles a name that the spec lacks. An approved removal that the snapshot caught under way goes on.
// Any other worker's VM stays out of the record, with an entry from which a later spec gets that very incarnation.
func setAside(r *record.Record, name string, vm harvester.VM, last int) {
	node, worker := r.Nodes[name], !r.IsControlPlane(name)
	switch {
	case worker && node.RemovalApproved && !node.Removed && last == node.Incarnation:
		return
	case worker && vm.Ours && !vm.Deleting:
		last = vm.Incarnation - 1
	}
	steps.ReopenNode(r, name)
	delete(r.Steps, steps.Upgrade.Of(name))
	if delete(r.Nodes, name); last > 0 {
		r.Nodes[name] = record.Node{Incarnation: last, Removed: true}
	}
}

// lastIncarnations gives, by node name, the highest incarnation that any record, VM or disk shows.
func lastIncarnations(taken, local record.Record, seen harvester.State) map[string]int {
	last := map[string]int{}
	note := func(name string, incarnation int) { last[name] = max(last[name], incarnation) }
	for _, r := range []record.Record{taken, local} {
		for name, node := range r.Nodes {
			note(name, node.Incarnation)
		}
	}
	for name, vm := range seen.VMs {
		if vm.Ours {
			note(name, vm.Incarnation)
		}
	}
	for name, claim := range seen.Claims {
		// A disk's name is NODE-UID-INCARNATION-SERIAL.
		parts := strings.Split(name, "-")
		if claim.Ours && len(parts) > 3 {
			incarnation, _ := strconv.Atoi(parts[len(parts)-2])
			note(strings.Join(parts[:len(parts)-3], "-"), incarnation)
		}
	}
	return last
}

// StaleKeys lists, for Prepare, what etcd must not come back with: the Nodes of machines that are gone,
// which would pass for their successors', and the old coordinator with its copy of the record.
func StaleKeys(taken, restored record.Record) []string {
	const root, namespace = "/registry/", "/" + steps.Namespace + "/"
	keys := []string{
		root + "daemonsets/" + steps.CoordinatorWorkload,
		root + "leases" + namespace + "furrow-leader",
		root + "pods" + namespace,
		root + "furrow.dev/furrowclusters" + namespace,
	}
	for _, name := range slices.Sorted(maps.Keys(taken.Nodes)) {
		if restored.Nodes[name].UUID != taken.Nodes[name].UUID {
			keys = append(keys,
				root+"minions/"+name, root+"csinodes/"+name, root+"leases/kube-node-lease/"+name,
				root+"cilium.io/ciliumnodes/"+name, root+"longhorn.io/nodes/longhorn-system/"+name)
		}
	}
	return keys
}
