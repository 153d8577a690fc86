package diagnosis

import (
	"time"

	"github.com/furrow-dev/furrow/coordinator/internal/finding"
	"github.com/furrow-dev/furrow/coordinator/internal/situation"
	"github.com/furrow-dev/furrow/coordinator/internal/steps"
)

// VolumeNotReady is raised for a data volume that Longhorn must not use.
const VolumeNotReady finding.Code = "VolumeNotReady"

func volumeNotReady() Rule {
	// Talos does not hold the boot up for user volumes, so a new one is briefly unmounted.
	return Rule{Code: VolumeNotReady, HoldOff: 10 * time.Second, Check: func(in Input) []Suspicion {
		var found []Suspicion
		for _, wanted := range in.StorageNodes() {
			node := in.Node(wanted.Name)
			witness, _ := node.Witness()
			for _, volume := range node.DataVolumes() {
				if !witness.Running("kubelet") || volume.State == situation.VolumeMountedFit {
					continue
				}
				f := finding.Finding{
					Severity: finding.Blocker, Subject: node.Name + "/" + volume.Wanted.Name, Summary: volume.Problem(),
					Evidence: []finding.Evidence{volumeEvidence(volume, witness, node.Name)}, Remedy: volumeRemedy(volume),
				}
				if !in.Record.Done(steps.Storage.Of(node.Name)) {
					f.Summary += "; Longhorn gets no disk on this node meanwhile"
				}
				certain := volume.State == situation.VolumeReadOnly || volume.State == situation.VolumeFull || volume.Seen.OnSystemDisk
				found = append(found, Suspicion{Scope: node.Name, Finding: f, Certain: certain})
			}
		}
		return found
	}}
}

func volumeEvidence(volume situation.DataVolume, witness situation.Witness, node string) finding.Evidence {
	source, seen := witness.Source+" of "+node, volume.Seen
	switch {
	case seen.ID == "":
		return finding.Seen(source, witness.ObservedAt, "Talos lists no volume u-%s", volume.Wanted.Name)
	case volume.State == situation.VolumeFull:
		return finding.Seen(source, witness.ObservedAt, "volume %s, on device %q, has %d of %d MiB free", seen.ID, seen.Device, seen.FreeBytes>>20, seen.SizeBytes>>20)
	case seen.Error != "":
		return finding.Seen(source, witness.ObservedAt, "volume %s is in phase %s: %s", seen.ID, seen.Phase, seen.Error)
	}
	return finding.Seen(source, witness.ObservedAt, "volume %s is in phase %s, on device %q, mounted at %q",
		seen.ID, seen.Phase, seen.Device, seen.MountPath)
}

func volumeRemedy(volume situation.DataVolume) string {
	switch volume.State {
	case situation.VolumeMissing, situation.VolumeWrongDisk:
		return "Check on Harvester that the VM has its data disk, with serial " + volume.Wanted.Serial + ", and that the disk is blank."
	case situation.VolumeReadOnly:
		return "Check the disk's volume on Harvester for I/O errors, then reboot the node."
	case situation.VolumeFull:
		return "Delete Longhorn volumes or snapshots, or enlarge the disk on Harvester."
	}
	return "See why with `talosctl get volumestatus` and `talosctl dmesg` on the node; a reboot mounts it again."
}
