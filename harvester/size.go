package harvester

import (
	"encoding/json"
	"slices"

	corev1 "k8s.io/api/core/v1"
	kubevirtv1 "kubevirt.io/api/core/v1"
)

// annotationDisks, on a VM's template, changes whenever a disk is enlarged. An instance keeps the value
// that it was started with.
const annotationDisks = "furrow.dev/disk-sizes"

// Size is a VM's CPU and memory.
type Size struct {
	CPU       int `json:"cpu"`
	MemoryMiB int `json:"memoryMiB"`
}

// DiskSize is one disk of a VM, at each stage of growing.
type DiskSize struct {
	Serial string `json:"serial"`
	Claim  string `json:"claim"`
	// DefinedBytes is in the VM's claim template, from which Harvester sets the claim's RequestedBytes.
	DefinedBytes   int64 `json:"definedBytes,omitempty"`
	RequestedBytes int64 `json:"requestedBytes,omitempty"`
	// ActualBytes is the volume's capacity.
	ActualBytes int64 `json:"actualBytes,omitempty"`
}

// Defined reports whether the VM's definition and claims ask for the machine's size. Disks never
// shrink, so a larger one will do.
func (v VM) Defined(m Machine) bool {
	return v.Size == m.size() && v.disksHold(m, func(d DiskSize) int64 { return d.RequestedBytes })
}

// Runs reports whether the running instance was started with the machine's size. It is false when that
// is not known.
func (v VM) Runs(m Machine) bool {
	return v.Running && v.RunningSize == m.size() && !v.DisksOutgrown &&
		v.disksHold(m, func(d DiskSize) int64 { return d.ActualBytes })
}

func (v VM) disksHold(m Machine, bytes func(DiskSize) int64) bool {
	return !slices.ContainsFunc(m.disks(""), func(wanted Disk) bool { return bytes(v.disk(wanted.Serial)) < wanted.bytes() })
}

// disk returns the zero DiskSize when the VM has no such disk.
func (v VM) disk(serial string) DiskSize {
	if i := slices.IndexFunc(v.Disks, func(d DiskSize) bool { return d.Serial == serial }); i >= 0 {
		return v.Disks[i]
	}
	return DiskSize{}
}

func (d Disk) bytes() int64 { return int64(d.SizeGiB) * gib }

func (m Machine) size() Size { return Size{CPU: m.CPU, MemoryMiB: m.MemoryMiB} }

// machine has no disks.
func (s Size) machine() Machine { return Machine{CPU: s.CPU, MemoryMiB: s.MemoryMiB} }

func sizeOf(domain *kubevirtv1.DomainSpec) Size {
	size := Size{MemoryMiB: int(domain.Resources.Limits.Memory().Value() / mib)}
	if cpu := domain.CPU; cpu != nil {
		size.CPU = int(max(cpu.Cores, 1) * max(cpu.Sockets, 1) * max(cpu.Threads, 1))
	}
	return size
}

func outgrown(vm *kubevirtv1.VirtualMachine, instance *kubevirtv1.VirtualMachineInstance) bool {
	return vm.Spec.Template != nil && vm.Spec.Template.ObjectMeta.Annotations[annotationDisks] != instance.Annotations[annotationDisks]
}

func describeDisks(vm *kubevirtv1.VirtualMachine, claims []corev1.PersistentVolumeClaim) []DiskSize {
	if vm.Spec.Template == nil {
		return nil
	}
	var templates []corev1.PersistentVolumeClaim
	_ = json.Unmarshal([]byte(vm.Annotations[annotationClaimTemplates]), &templates) // a VM may have none
	var disks []DiskSize
	for _, volume := range vm.Spec.Template.Spec.Volumes {
		if volume.PersistentVolumeClaim == nil {
			continue
		}
		name := volume.PersistentVolumeClaim.ClaimName
		template, claim := findClaim(templates, name), findClaim(claims, name)
		disks = append(disks, DiskSize{
			Serial: volume.Name, Claim: name, DefinedBytes: template.Spec.Resources.Requests.Storage().Value(),
			RequestedBytes: claim.Spec.Resources.Requests.Storage().Value(), ActualBytes: claim.Status.Capacity.Storage().Value(),
		})
	}
	return disks
}

// findClaim returns an empty claim when there is none of that name.
func findClaim(claims []corev1.PersistentVolumeClaim, name string) *corev1.PersistentVolumeClaim {
	for i := range claims {
		if claims[i].Name == name {
			return &claims[i]
		}
	}
	return &corev1.PersistentVolumeClaim{}
}
