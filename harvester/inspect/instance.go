package inspect

import (
	"cmp"
	"math"
	"net/netip"
	"slices"
	"time"
)

// machineSpec is the little that is read of a VM's template or its instance. KubeVirt's own types take
// several times as long to decode.
type machineSpec struct {
	NodeSelector map[string]string
	Domain       struct {
		Devices struct {
			Disks             []disk
			HostDevices, GPUs []struct{}
		}
	}
	Networks []struct {
		Multus struct{ NetworkName string }
	}
	Volumes []machineVolume
}

type disk struct {
	Name      string
	BootOrder int
	CDROM     *struct{}
}

type machineVolume struct {
	Name                              string
	PersistentVolumeClaim, DataVolume struct {
		ClaimName, Name string
		Hotpluggable    bool
	}
	ContainerDisk *struct{}
}

func (v machineVolume) claim() string {
	return cmp.Or(v.PersistentVolumeClaim.ClaimName, v.DataVolume.Name)
}

func (s machineSpec) volume(name string) (machineVolume, bool) {
	i := slices.IndexFunc(s.Volumes, func(v machineVolume) bool { return v.Name == name })
	if i < 0 {
		return machineVolume{}, false
	}
	return s.Volumes[i], true
}

// bootClaim is the claim of the disk with the lowest boot order, or of the first if none has one.
func (s machineSpec) bootClaim() string {
	if len(s.Domain.Devices.Disks) == 0 {
		return ""
	}
	first := slices.MinFunc(s.Domain.Devices.Disks, func(a, b disk) int {
		return cmp.Compare(cmp.Or(a.BootOrder, math.MaxInt), cmp.Or(b.BootOrder, math.MaxInt))
	})
	volume, _ := s.volume(first.Name)
	return volume.claim()
}

type instanceOfVM struct {
	Object `json:"metadata"`
	Spec   machineSpec
	Status struct {
		Phase, NodeName string
		Conditions      Conditions
		Interfaces      []struct {
			Name, IPAddress string
			IPAddresses     []string
		}
		PhaseTransitionTimestamps []struct {
			Phase                    string
			PhaseTransitionTimestamp time.Time
		}
		MigrationState struct{ Failed bool }
	}
}

func (o instanceOfVM) addTo(vm *VM, template machineSpec) {
	vm.Host = o.Status.NodeName
	vm.Running = o.Status.Phase == "Running" && !o.Deleting()
	if !vm.Running {
		return
	}
	vm.RunningSince = o.CreatedAt
	for _, transition := range o.Status.PhaseTransitionTimestamps {
		if transition.Phase == "Running" {
			vm.RunningSince = transition.PhaseTransitionTimestamp
		}
	}
	vm.GuestAgent = o.Status.Conditions.Get("AgentConnected").Status == "True"
	for _, link := range o.Status.Interfaces {
		for _, text := range append([]string{link.IPAddress}, link.IPAddresses...) {
			// The guest's own interfaces, such as the CNI's, are listed with no name.
			address, err := netip.ParseAddr(text)
			if err == nil && link.Name != "" && address.IsGlobalUnicast() && !slices.Contains(vm.Addresses, address) {
				vm.Addresses = append(vm.Addresses, address)
			}
		}
	}
	vm.Pinned, vm.Risk, vm.MigrationFailed = o.pinned(), o.risk(), o.Status.MigrationState.Failed
	for _, volume := range o.Spec.Volumes {
		if _, kept := template.volume(volume.Name); !kept && (volume.PersistentVolumeClaim.Hotpluggable || volume.DataVolume.Hotpluggable) {
			vm.StaleHotplug = "volume " + volume.Name + " is plugged into the running VM but is not in its definition"
		}
	}
}

func (o instanceOfVM) pinned() string {
	devices := o.Spec.Domain.Devices
	switch migratable := o.Status.Conditions.Get("LiveMigratable"); {
	case len(o.Spec.NodeSelector) > 0:
		return "it has a node selector"
	case len(devices.HostDevices)+len(devices.GPUs) > 0:
		return "it has a device of its host"
	case migratable.Status == "False":
		return migratable.String()
	}
	return ""
}

func (o instanceOfVM) risk() string {
	switch {
	case slices.ContainsFunc(o.Spec.Volumes, func(v machineVolume) bool { return v.ContainerDisk != nil }):
		return "it has a container disk"
	case slices.ContainsFunc(o.Spec.Domain.Devices.Disks, func(d disk) bool { return d.CDROM != nil }):
		return "it has a CD-ROM"
	}
	return ""
}
