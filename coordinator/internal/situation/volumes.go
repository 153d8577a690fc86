package situation

import (
	"fmt"

	"github.com/furrow-dev/furrow/coordinator/internal/snapshot"
	"github.com/furrow-dev/furrow/coordinator/internal/spec"
)

// fullBelow is the share of free space under which a volume counts as full.
const fullBelow = 0.05

// VolumeState is a data volume's fitness for Longhorn.
type VolumeState string

// The states of a data volume.
const (
	VolumeUnknown    VolumeState = "unknown"
	VolumeMissing    VolumeState = "missing"
	VolumeWrongDisk  VolumeState = "wrong-disk"
	VolumeUnmounted  VolumeState = "unmounted"
	VolumeReadOnly   VolumeState = "read-only"
	VolumeFull       VolumeState = "full"
	VolumeMountedFit VolumeState = "ready"
)

// DataVolume is a volume that the spec asks for, as a witness sees it.
type DataVolume struct {
	Wanted spec.Volume
	Seen   snapshot.Volume
	State  VolumeState
}

// DataVolumes judges each of the node's data volumes.
func (n Node) DataVolumes() []DataVolume {
	witness, known := n.Witness()
	volumes := make([]DataVolume, len(n.Volumes))
	for i, wanted := range n.Volumes {
		volumes[i] = DataVolume{Wanted: wanted, State: VolumeUnknown}
		if known {
			volumes[i].Seen, _ = witness.Volume("u-" + wanted.Name)
			volumes[i].State = judge(wanted, volumes[i].Seen)
		}
	}
	return volumes
}

func judge(wanted spec.Volume, seen snapshot.Volume) VolumeState {
	switch {
	case seen.Device == "":
		return VolumeMissing
	case seen.OnSystemDisk || seen.DiskSerial != wanted.Serial:
		return VolumeWrongDisk
	case seen.Phase != "ready" || seen.MountPath != wanted.MountPath():
		return VolumeUnmounted
	case seen.ReadOnly:
		return VolumeReadOnly
	case seen.SizeBytes > 0 && float64(seen.FreeBytes) < fullBelow*float64(seen.SizeBytes):
		return VolumeFull
	}
	return VolumeMountedFit
}

// Problem says what is wrong with the volume, naming its device and path. It is empty when nothing is.
func (v DataVolume) Problem() string {
	path, device := v.Wanted.MountPath(), v.Seen.Device
	switch v.State {
	case VolumeUnknown:
		return fmt.Sprintf("the state of %s is unknown", path)
	case VolumeMissing:
		return fmt.Sprintf("no disk with serial %s is there for %s", v.Wanted.Serial, path)
	case VolumeWrongDisk:
		if v.Seen.OnSystemDisk {
			return fmt.Sprintf("%s is on %s, the system disk", path, device)
		}
		return fmt.Sprintf("%s is on %s, whose serial is %q and not %s", path, device, v.Seen.DiskSerial, v.Wanted.Serial)
	case VolumeUnmounted:
		return fmt.Sprintf("%s is not mounted at %s", device, path)
	case VolumeReadOnly:
		return fmt.Sprintf("%s is mounted read-only at %s", device, path)
	case VolumeFull:
		return fmt.Sprintf("%s at %s is full", device, path)
	}
	return ""
}
