//go:build linux

package volumes

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	machineapi "github.com/siderolabs/talos/pkg/machinery/api/machine"
	"github.com/siderolabs/talos/pkg/machinery/constants"
)

const wipeFile = "wipe.json"

// Wipe is what a reset destroys.
type Wipe struct {
	SystemDisk bool     `json:"systemDisk"`
	Labels     []string `json:"labels"`
	// Disks are paths, such as /dev/vdb.
	Disks []string `json:"disks"`
}

// WipeFor reads a reset request. One that names no partition wipes the whole system disk.
func WipeFor(request *machineapi.ResetRequest) Wipe {
	wipe := Wipe{
		SystemDisk: request.Mode != machineapi.ResetRequest_USER_DISKS && len(request.SystemPartitionsToWipe) == 0,
		Disks:      request.UserDisksToWipe,
	}
	for _, partition := range request.SystemPartitionsToWipe {
		if partition.Wipe {
			wipe.Labels = append(wipe.Labels, partition.Label)
		}
	}
	return wipe
}

// ScheduleWipe leaves the work to the next boot, when nothing is mounted.
func (v *Volumes) ScheduleWipe(wipe Wipe) error {
	order, err := json.Marshal(wipe)
	if err == nil {
		err = os.WriteFile(filepath.Join(v.disks[0].dir, wipeFile), order, 0o644)
	}
	if err != nil {
		return fmt.Errorf("schedule wipe: %w", err)
	}
	return nil
}

func (v *Volumes) finishWipe() error {
	file := filepath.Join(v.disks[0].dir, wipeFile)
	order, err := os.ReadFile(file)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	var wipe Wipe
	if err = errors.Join(err, json.Unmarshal(order, &wipe)); err != nil {
		return fmt.Errorf("read scheduled wipe: %w", err)
	}
	for _, d := range v.disks {
		whole := (d.system && wipe.SystemDisk) || slices.Contains(wipe.Disks, d.path())
		if err := d.drop(func(p partition) bool { return whole || slices.Contains(wipe.Labels, p.Label) }); err != nil {
			return err
		}
	}
	return os.Remove(file)
}

// Bootable reports whether the system disk still holds Talos.
func (v *Volumes) Bootable() bool {
	_, ok := v.disks[0].find(constants.BootPartitionLabel)
	return ok
}
