//go:build linux

package volumes

import (
	"errors"
	"fmt"

	blockpb "github.com/siderolabs/talos/pkg/machinery/api/resource/definitions/block"
	"github.com/siderolabs/talos/pkg/machinery/cel/celenv"
	"github.com/siderolabs/talos/pkg/machinery/config/config"
	"github.com/siderolabs/talos/pkg/machinery/proto"
	"github.com/siderolabs/talos/pkg/machinery/resources/block"
)

// place finds a user volume on the disks, or else creates it. Its errors are in Talos's words.
func place(label string, volume config.UserVolumeConfig, disks []*disk) (*disk, partition, error) {
	for _, d := range disks {
		if p, ok := d.find(label); ok {
			return d, p, nil
		}
	}
	matched, err := selectDisks(volume.Provisioning(), disks)
	if err != nil {
		return nil, partition{}, err
	}
	whole := volume.Type().ValueOr(block.VolumeTypePartition) == block.VolumeTypeDisk
	if whole && len(matched) > 1 {
		var paths []string
		for _, d := range matched {
			paths = append(paths, d.path())
		}
		return nil, partition{}, fmt.Errorf("multiple disks matched selector for disk volume; matched disks: %v", paths)
	}

	var tooSmall, wrongFormat int
	for _, d := range matched {
		p := partition{Label: label, Size: d.SizeBytes}
		if !whole {
			p.Index, p.Size = d.nextIndex(), sizeFor(volume.Provisioning(), d)
		}
		switch {
		case len(d.partitions) > 0 && (whole || d.partitions[0].Index == 0):
			wrongFormat++
		case d.free() < max(volume.Provisioning().MinSize().ValueOrZero(), 100*mebibyte):
			tooSmall++
		default:
			return d, p, d.add(p)
		}
	}
	return nil, partition{}, fmt.Errorf(
		"no disks matched for volume (%d matched selector): %d have not enough space, %d have wrong format, 0 have other issues",
		len(matched), tooSmall, wrongFormat)
}

func selectDisks(provisioning config.VolumeProvisioningConfig, disks []*disk) ([]*disk, error) {
	selector := provisioning.DiskSelector().ValueOrZero()
	var matched []*disk
	for _, d := range disks {
		var spec blockpb.DiskSpec
		if err := proto.ResourceSpecToProto(d.resource(), &spec); err != nil {
			return nil, fmt.Errorf("describe disk %s: %w", d.Device, err)
		}
		ok, err := selector.EvalBool(celenv.DiskLocator(), map[string]any{"disk": &spec, "system_disk": d.system})
		if err != nil {
			return nil, fmt.Errorf("error evaluating disk locator: %w", err)
		}
		if ok {
			matched = append(matched, d)
		}
	}
	if len(matched) == 0 {
		return nil, errors.New("no disks matched selector for volume")
	}
	return matched, nil
}

// sizeFor gives a new partition all that is free, up to its maximum.
func sizeFor(provisioning config.VolumeProvisioningConfig, d *disk) uint64 {
	size := d.free()
	if limit := provisioning.MaxSize().ValueOrZero(); limit > 0 {
		size = min(size, limit)
	}
	if percent := provisioning.RelativeMaxSize().ValueOrZero(); percent > 0 {
		size = size / 100 * percent
	}
	return size
}
