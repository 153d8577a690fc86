//go:build linux

package volumes

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/siderolabs/talos/pkg/machinery/config"
	"github.com/siderolabs/talos/pkg/machinery/constants"
	"github.com/siderolabs/talos/pkg/machinery/resources/block"

	"github.com/furrow-dev/furrow/e2e/internal/faults"
	"github.com/furrow-dev/furrow/e2e/internal/talos/system"
)

const controller = "block.MountController"

// Volumes holds a node's disks and what is mounted from them.
type Volumes struct {
	sys *system.System

	mu       sync.Mutex
	disks    []*disk
	mounted  map[string]mount  // by label
	problems map[string]string // why a wanted volume has no place, by label
}

// mount is a mounted volume.
type mount struct {
	Source, Target, Contents string
	Size                     uint64
	ReadOnly, Full           bool
}

// Open reads the disks, and finishes the wipe of a reset.
func Open(sys *system.System) (*Volumes, error) {
	v := &Volumes{sys: sys, mounted: map[string]mount{}}
	for index := range sys.Machine.Disks {
		d, err := loadDisk(sys, index)
		if err != nil {
			return nil, err
		}
		v.disks = append(v.disks, d)
	}
	return v, v.finishWipe()
}

// attached lists the disks that the guest sees.
func (v *Volumes) attached() []*disk {
	if v.sys.Faulted(faults.DataDiskMissing) {
		return v.disks[:1]
	}
	return v.disks
}

// ConfigFile is where the machine config lives, on STATE.
func (v *Volumes) ConfigFile() string {
	return filepath.Join(v.disks[0].dir, constants.StatePartitionLabel, constants.ConfigFilename)
}

// SaveConfig persists a config for the next boot.
func (v *Volumes) SaveConfig(cfg config.Provider) error {
	v.mu.Lock()
	defer v.mu.Unlock()
	d := v.disks[0]
	if _, ok := d.find(constants.StatePartitionLabel); !ok {
		if err := d.add(partition{constants.StatePartitionLabel, d.nextIndex(), 100 * mebibyte}); err != nil {
			return err
		}
	}
	data, err := cfg.Bytes()
	if err != nil {
		return fmt.Errorf("encode config: %w", err)
	}
	return v.sys.WriteFile(filepath.Join(system.DisksDir, d.Device, constants.StatePartitionLabel, constants.ConfigFilename), data, 0o600)
}

// MountEphemeral mounts /var, and the directories of /etc that Talos keeps on it. EPHEMERAL takes the
// rest of the system disk unless the config limits it.
func (v *Volumes) MountEphemeral() error {
	v.mu.Lock()
	defer v.mu.Unlock()
	const label = constants.EphemeralPartitionLabel
	d := v.disks[0]
	p, ok := d.find(label)
	if !ok {
		settings, _ := v.sys.Config.Get().Volumes().ByName(label)
		p = partition{label, d.nextIndex(), sizeFor(settings.Provisioning(), d)}
		if err := d.add(p); err != nil {
			return err
		}
	}
	if err := bind(filepath.Join(d.dir, label), "/var"); err != nil {
		return err
	}
	err := errors.Join(bind("/var/system/overlays/etc-cni", "/etc/cni"), bind("/var/system/overlays/etc-kubernetes", "/etc/kubernetes"))
	for _, dir := range []string{constants.UserVolumeMountPoint, "/var/log", "/var/lib", "/etc/cni/net.d", constants.ManifestsDirectory} {
		err = errors.Join(err, os.MkdirAll(dir, 0o755))
	}
	if _, missing := os.Lstat("/var/run"); missing != nil {
		err = errors.Join(err, os.Symlink("/run", "/var/run"))
	}
	if err != nil {
		return fmt.Errorf("lay out /var: %w", err)
	}
	v.mounted[label] = mount{Source: d.pathOf(p), Target: "/var"}
	v.sys.Record("volume-mounted", label)
	v.publishLocked()
	return nil
}

// Run keeps the user volumes as the config and the faults have them, and unmounts them when ctx ends.
func (v *Volumes) Run(ctx context.Context) {
	type inputs struct {
		Config config.Provider
		Faults faults.Set
		Stage  int
	}
	system.Follow(ctx, v.sys, func() (inputs, bool) {
		return inputs{v.sys.Config.Get(), v.sys.Faults.Get(), int(v.sys.Stage.Get())}, true
	}, func(ctx context.Context, _ inputs) {
		v.sys.Retry(ctx, controller, v.sys.Timing.Retry, v.Reconcile)
	})

	v.mu.Lock()
	defer v.mu.Unlock()
	v.sys.Logs.Report(controller, v.mountLocked(nil))
}

// Reconcile provisions and mounts the user volumes, once /var is there to mount them on.
func (v *Volumes) Reconcile() error {
	v.mu.Lock()
	defer v.mu.Unlock()
	defer v.publishLocked()
	if _, ok := v.mounted[constants.EphemeralPartitionLabel]; !ok {
		return nil
	}
	wanted := map[string]mount{}
	v.problems = map[string]string{}
	for _, volume := range v.sys.Config.Get().UserVolumeConfigs() {
		label, target := constants.UserVolumePrefix+volume.Name(), filepath.Join(constants.UserVolumeMountPoint, volume.Name())
		if volume.Type().ValueOr(block.VolumeTypePartition) == block.VolumeTypeDirectory {
			if err := os.MkdirAll(target, 0o755); err != nil {
				return err
			}
			continue
		}
		d, p, err := place(label, volume, v.attached())
		if err != nil {
			v.problems[label] = err.Error()
		} else if !v.sys.Faulted(faults.DataVolumeUnmounted) {
			wanted[label] = mount{
				Source: d.pathOf(p), Target: target, Contents: filepath.Join(d.dir, label), Size: p.Size,
				ReadOnly: v.sys.Faulted(faults.DataVolumeReadOnly), Full: v.sys.Faulted(faults.DataVolumeFull),
			}
		}
	}
	return v.mountLocked(wanted)
}

// mountLocked only logs a failed copy of files, which a pod that is writing can cause.
func (v *Volumes) mountLocked(wanted map[string]mount) error {
	for _, label := range slices.Sorted(maps.Keys(v.mounted)) {
		if _, keep := wanted[label]; keep || label == constants.EphemeralPartitionLabel {
			continue
		}
		v.sys.Logs.Report(controller, v.mounted[label].save())
		if err := v.mounted[label].detach(); err != nil {
			return err
		}
		delete(v.mounted, label)
		v.sys.Record("volume-unmounted", label)
	}
	for label, next := range wanted {
		if _, ok := v.mounted[label]; !ok {
			sound := next
			sound.ReadOnly, sound.Full = false, false
			if err := sound.attach(); err != nil {
				return err
			}
			v.sys.Logs.Report(controller, sound.load())
			v.mounted[label] = sound
			v.sys.Record("volume-mounted", label)
		}
		if v.mounted[label] != next {
			if err := next.adjust(); err != nil {
				return err
			}
			v.mounted[label] = next
			v.sys.Record("volume-changed", fmt.Sprintf("%s readOnly=%t full=%t", label, next.ReadOnly, next.Full))
		}
	}
	return nil
}
