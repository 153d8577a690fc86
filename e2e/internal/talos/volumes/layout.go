//go:build linux

// Package volumes is the Talos stand-in's storage. A disk is a directory with a table of partitions
// and a subdirectory for each.
package volumes

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/siderolabs/talos/pkg/machinery/constants"

	"github.com/furrow-dev/furrow/e2e/internal/machine"
	"github.com/furrow-dev/furrow/e2e/internal/talos/system"
)

const (
	mebibyte = 1 << 20
	// tableOverhead is what a partition table and its alignment take.
	tableOverhead = 2 * mebibyte
	tableFile     = "partitions.json"
)

// partition is a volume's place on a disk. Index 0 is the whole disk, with no table.
type partition struct {
	Label string `json:"label"`
	Index int    `json:"index"`
	Size  uint64 `json:"size"`
}

type disk struct {
	machine.Disk
	system     bool
	dir        string
	partitions []partition
}

func loadDisk(sys *system.System, index int) (*disk, error) {
	d := &disk{Disk: sys.Machine.Disks[index], system: index == 0}
	d.dir = sys.Path(system.DisksDir, d.Device)
	table, err := os.ReadFile(filepath.Join(d.dir, tableFile))
	switch {
	case errors.Is(err, fs.ErrNotExist) && d.system:
		d.partitions = []partition{
			{constants.EFIPartitionLabel, 1, 100 * mebibyte}, {constants.BIOSGrubPartitionLabel, 2, mebibyte},
			{constants.BootPartitionLabel, 3, 2000 * mebibyte}, {constants.MetaPartitionLabel, 4, mebibyte},
		}
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return nil, fmt.Errorf("read partitions of %s: %w", d.Device, err)
	default:
		if err := json.Unmarshal(table, &d.partitions); err != nil {
			return nil, fmt.Errorf("read partitions of %s: %w", d.Device, err)
		}
	}
	return d, nil
}

func (d *disk) path() string { return "/dev/" + d.Device }

func (d *disk) pathOf(p partition) string {
	if p.Index == 0 {
		return d.path()
	}
	return fmt.Sprintf("%s%d", d.path(), p.Index)
}

func (d *disk) find(label string) (partition, bool) {
	i := slices.IndexFunc(d.partitions, func(p partition) bool { return p.Label == label })
	if i < 0 {
		return partition{}, false
	}
	return d.partitions[i], true
}

func (d *disk) free() uint64 {
	used := uint64(tableOverhead)
	for _, p := range d.partitions {
		used += p.Size
	}
	return d.SizeBytes - min(used, d.SizeBytes)
}

func (d *disk) nextIndex() int {
	index := 1
	for _, p := range d.partitions {
		index = max(index, p.Index+1)
	}
	return index
}

func (d *disk) add(p partition) error {
	if err := os.MkdirAll(filepath.Join(d.dir, p.Label), 0o755); err != nil {
		return fmt.Errorf("create partition %s: %w", p.Label, err)
	}
	d.partitions = append(d.partitions, p)
	return d.save()
}

// drop removes the partitions that match, with their contents.
func (d *disk) drop(matches func(partition) bool) error {
	for _, p := range d.partitions {
		if !matches(p) {
			continue
		}
		if err := os.RemoveAll(filepath.Join(d.dir, p.Label)); err != nil {
			return fmt.Errorf("wipe partition %s: %w", p.Label, err)
		}
	}
	d.partitions = slices.DeleteFunc(d.partitions, matches)
	return d.save()
}

func (d *disk) save() error {
	table, err := json.Marshal(d.partitions)
	if err == nil {
		err = os.WriteFile(filepath.Join(d.dir, tableFile), table, 0o644)
	}
	if err != nil {
		return fmt.Errorf("write partitions of %s: %w", d.Device, err)
	}
	return nil
}
