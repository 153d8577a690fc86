//go:build linux

package volumes

import (
	"path"
	"strings"

	"github.com/siderolabs/talos/pkg/machinery/constants"
	"github.com/siderolabs/talos/pkg/machinery/resources/block"
	"github.com/siderolabs/talos/pkg/machinery/resources/runtime"

	"github.com/furrow-dev/furrow/e2e/internal/talos/system"
)

func (d *disk) resource() *block.Disk {
	status := block.NewDisk(block.NamespaceName, d.Device)
	spec := status.TypedSpec()
	*spec = block.DiskSpec{
		DevPath: d.path(), IOSize: 512, SectorSize: 512, Serial: d.Serial,
		SubSystem: "/sys/class/block", Transport: "virtio", Rotational: true,
	}
	spec.SetSize(d.SizeBytes)
	if d.Serial != "" {
		spec.Symlinks = []string{"/dev/disk/by-id/virtio-" + d.Serial}
	}
	return status
}

func (d *disk) discovered() []*block.DiscoveredVolume {
	whole := block.NewDiscoveredVolume(block.NamespaceName, d.Device)
	*whole.TypedSpec() = block.DiscoveredVolumeSpec{DevPath: d.path(), Type: "disk"}
	whole.TypedSpec().SetSize(d.SizeBytes)
	found := []*block.DiscoveredVolume{whole}
	for _, p := range d.partitions {
		if p.Index == 0 {
			whole.TypedSpec().Name = block.FilesystemTypeXFS.String()
			continue
		}
		whole.TypedSpec().Name = "gpt"
		part := block.NewDiscoveredVolume(block.NamespaceName, path.Base(d.pathOf(p)))
		*part.TypedSpec() = block.DiscoveredVolumeSpec{
			DevPath: d.pathOf(p), Type: "partition", Parent: d.Device, ParentDevPath: d.path(), PartitionLabel: p.Label, PartitionIndex: uint(p.Index),
		}
		part.TypedSpec().SetSize(p.Size)
		found = append(found, part)
	}
	return found
}

func (v *Volumes) publishLocked() {
	var (
		disks      []*block.Disk
		discovered []*block.DiscoveredVolume
	)
	for _, d := range v.attached() {
		disks, discovered = append(disks, d.resource()), append(discovered, d.discovered()...)
	}
	systemDisk := block.NewSystemDisk(block.NamespaceName, block.SystemDiskID)
	*systemDisk.TypedSpec() = block.SystemDiskSpec{DiskID: v.disks[0].Device, DevPath: v.disks[0].path()}

	statuses := []*block.VolumeStatus{v.status(constants.MetaPartitionLabel), v.status(constants.StatePartitionLabel)}
	if cfg := v.sys.Config.Get(); cfg != nil {
		statuses = append(statuses, v.status(constants.EphemeralPartitionLabel))
		for _, volume := range cfg.UserVolumeConfigs() {
			status := v.status(constants.UserVolumePrefix + volume.Name())
			spec := status.TypedSpec()
			spec.Type = volume.Type().ValueOr(block.VolumeTypePartition)
			spec.MountSpec = block.MountSpec{TargetPath: volume.Name(), ParentID: constants.UserVolumeMountPoint}
			if spec.Type == block.VolumeTypeDirectory {
				spec.Phase = block.VolumePhaseReady
			}
			statuses = append(statuses, status)
		}
	}
	system.Replace(v.sys.Resources, disks)
	system.Replace(v.sys.Resources, discovered)
	system.Replace(v.sys.Resources, statuses)
	v.sys.Resources.Put(systemDisk)
	v.publishMountsLocked()
}

func (v *Volumes) status(label string) *block.VolumeStatus {
	status := block.NewVolumeStatus(block.NamespaceName, label)
	spec := status.TypedSpec()
	spec.Type, spec.Phase = block.VolumeTypePartition, block.VolumePhaseWaiting
	if label == constants.StatePartitionLabel {
		spec.Phase = block.VolumePhaseMissing
	}
	if problem := v.problems[label]; problem != "" {
		spec.Phase, spec.PreFailPhase, spec.ErrorMessage = block.VolumePhaseFailed, block.VolumePhaseWaiting, problem
	}
	for _, d := range v.attached() {
		p, ok := d.find(label)
		if !ok {
			continue
		}
		spec.Phase, spec.Location, spec.MountLocation, spec.PartitionIndex = block.VolumePhaseReady, d.pathOf(p), d.pathOf(p), p.Index
		spec.SetSize(p.Size)
		if p.Index != 0 {
			spec.ParentLocation = d.path()
		}
		if label != constants.MetaPartitionLabel {
			spec.Filesystem = block.FilesystemTypeXFS
		}
	}
	return status
}

// publishMountsLocked never says read-only: Talos does not notice a file system that turns so by itself.
func (v *Volumes) publishMountsLocked() {
	var (
		mounts []*block.MountStatus
		legacy []*runtime.MountStatus
	)
	for label, m := range v.mounted {
		status := block.NewMountStatus(block.NamespaceName, label)
		spec := status.TypedSpec()
		spec.Spec.VolumeID, spec.Source, spec.Target, spec.Filesystem = label, m.Source, m.Target, block.FilesystemTypeXFS
		if strings.HasPrefix(label, constants.UserVolumePrefix) {
			spec.Spec.ParentMountID = constants.UserVolumeMountPoint
		}
		old := runtime.NewMountStatus(runtime.NamespaceName, label)
		*old.TypedSpec() = runtime.MountStatusSpec{Source: m.Source, Target: m.Target, FilesystemType: spec.Filesystem.String()}
		mounts, legacy = append(mounts, status), append(legacy, old)
	}
	system.Replace(v.sys.Resources, mounts)
	system.Replace(v.sys.Resources, legacy)
}
