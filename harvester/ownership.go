package harvester

import (
	"fmt"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	kubevirtv1 "kubevirt.io/api/core/v1"
)

const (
	creator = "furrow"

	labelCreator     = "harvesterhci.io/creator"
	labelCluster     = "furrow.dev/cluster"
	labelClusterUID  = "furrow.dev/cluster-uid"
	labelMachine     = "furrow.dev/machine"
	labelIncarnation = "furrow.dev/incarnation"
	labelPool        = "furrow.dev/pool"

	// rootSerial is the system disk's serial number and name.
	rootSerial = "root"
)

func (t Target) labels() map[string]string {
	return map[string]string{labelCreator: creator, labelCluster: t.Cluster, labelClusterUID: t.ClusterUID}
}

// ownsVM reports whether the VM is proven ours. A copy that somebody made of one of ours has its labels
// too, but under another name.
func (t Target) ownsVM(vm *kubevirtv1.VirtualMachine) bool {
	machine, labelled := vm.Labels[labelMachine]
	return t.ClusterUID != "" && vm.Labels[labelClusterUID] == t.ClusterUID && (!labelled || machine == vm.Name)
}

func (t Target) uidPrefix() string {
	uid := strings.ToLower(strings.ReplaceAll(t.ClusterUID, "-", ""))
	return uid[:min(len(uid), 8)]
}

// claimName carries the proof of ownership, since Harvester drops the labels of some claims. It is never
// that of an earlier machine's claim, which Harvester would reuse.
func (t Target) claimName(m Machine, serial string) string {
	return fmt.Sprintf("%s-%s-%d-%s", m.Name, t.uidPrefix(), m.Incarnation, serial)
}

// ownsClaim reports whether claimName could have given the name.
func (t Target) ownsClaim(name string) bool {
	rest, ok := strings.CutPrefix(name, t.Cluster+"-")
	parts := strings.Split(rest, "-")
	if !ok || t.ClusterUID == "" || len(parts) < 4 {
		return false
	}
	_, err := strconv.ParseUint(parts[len(parts)-2], 10, 31)
	return err == nil && parts[len(parts)-3] == t.uidPrefix()
}

// disks lists all of the machine's disks, the root first.
func (m Machine) disks(imageClass string) []Disk {
	return append([]Disk{{Serial: rootSerial, SizeGiB: m.RootGiB, StorageClass: imageClass}}, m.Disks...)
}

func claimsOf(vm *kubevirtv1.VirtualMachine) []string {
	if vm.Spec.Template == nil {
		return nil
	}
	var names []string
	for _, volume := range vm.Spec.Template.Spec.Volumes {
		switch {
		case volume.PersistentVolumeClaim != nil:
			names = append(names, volume.PersistentVolumeClaim.ClaimName)
		case volume.DataVolume != nil:
			names = append(names, volume.DataVolume.Name)
		}
	}
	return names
}

func (t Target) describeClaims(claims []corev1.PersistentVolumeClaim, vms []kubevirtv1.VirtualMachine) map[string]Claim {
	users := map[string]string{}
	for i := range vms {
		for _, name := range claimsOf(&vms[i]) {
			users[name] = vms[i].Name
		}
	}
	described := map[string]Claim{}
	for i := range claims {
		claim := &claims[i]
		if !strings.HasPrefix(claim.Name, t.Cluster) {
			continue
		}
		view := Claim{
			UID: string(claim.UID), Ours: t.ownsClaim(claim.Name), Phase: string(claim.Status.Phase),
			Deleting: claim.DeletionTimestamp != nil, UsedBy: users[claim.Name], CreatedAt: claim.CreationTimestamp.Time,
		}
		if claim.Spec.StorageClassName != nil {
			view.StorageClass = *claim.Spec.StorageClassName
		}
		described[claim.Name] = view
	}
	return described
}

func (t Target) foreignVM(name string, vm VM) Foreign {
	foreign := Foreign{Kind: "VirtualMachine", Name: name, OwnerUID: vm.OwnerUID, Owner: "an unknown owner"}
	switch {
	case vm.OwnerUID != "" && vm.OwnerUID == t.ClusterUID:
		foreign.Owner = "whoever copied one of this cluster's VMs"
	case vm.OwnerUID != "":
		foreign.Owner = "the Furrow cluster with UID " + vm.OwnerUID
	case vm.Creator != "":
		foreign.Owner = "its creator, " + vm.Creator
	}
	return foreign
}

// leftovers lists the existing claims that Harvester would silently give to the machine if it were made now.
func (t Target) leftovers(m Machine, claims map[string]Claim) []Foreign {
	var found []Foreign
	for _, disk := range m.disks("") {
		name := t.claimName(m, disk.Serial)
		claim, exists := claims[name]
		if !exists || m.Returning && claim.UsedBy == "" {
			continue
		}
		owner := "an earlier VM named " + m.Name
		if claim.UsedBy != "" {
			owner = "VM " + claim.UsedBy
		}
		found = append(found, Foreign{Kind: "PersistentVolumeClaim", Name: name, Owner: owner})
	}
	return found
}

// lostDisk names a claim that a returning machine had, and that Harvester would now replace with an empty one.
func (t Target) lostDisk(m Machine, claims map[string]Claim) (name string, lost bool) {
	for _, disk := range m.disks("") {
		name = t.claimName(m, disk.Serial)
		if claim, exists := claims[name]; m.Returning && (!exists || claim.Deleting) {
			return name, true
		}
	}
	return "", false
}

func (f Foreign) err() error {
	return permanentf("%s %s exists and belongs to %s: remove it in Harvester, or give the cluster another name",
		f.Kind, f.Name, f.Owner)
}

func (t Target) requireUID() error {
	if t.ClusterUID == "" {
		return permanentf("cluster %s has no UID, so nothing can be proven its own", t.Cluster)
	}
	return nil
}
