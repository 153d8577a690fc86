package longhorn

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/furrow-dev/furrow/e2e/internal/addons/kube"
)

const (
	diskLabel      = "node.longhorn.io/create-default-disk"
	diskAnnotation = "node.longhorn.io/default-disks-config"
)

// hostRoot is the directory through which the node's own files are seen.
type hostRoot string

func (h hostRoot) path(name string) string { return filepath.Join(string(h), name) }

// checkEnvironment looks among the host's processes for the daemon that the iscsi-tools extension runs.
func checkEnvironment(proc string) error {
	names, _ := filepath.Glob(proc + "/[0-9]*/comm") // the pattern is well formed
	for _, name := range names {
		if command, err := os.ReadFile(name); err == nil && string(command) == "iscsid\n" {
			return nil
		}
	}
	return errors.New("failed to check environment, please make sure you have iscsiadm/open-iscsi installed on the host: process iscsid not found")
}

// defaultDisks returns the disks that a node's label and annotation ask for, or the one that all nodes get.
func (h hostRoot) defaultDisks(s settings, host kube.Meta) (map[string]disk, error) {
	label := "true"
	if s.labeledNodesOnly {
		label = strings.ToLower(host.Labels[diskLabel])
	}
	var wanted []struct {
		Name string `json:"name"`
		disk
	}
	switch config, configured := host.Annotations[diskAnnotation]; {
	case label == "true":
		// Like upstream, this makes the directory on whatever file system holds its parent.
		if err := os.MkdirAll(h.path(s.dataPath+"/replicas"), 0o755); err != nil {
			return nil, fmt.Errorf("failed to create filesystem-type disk %s: %w", s.dataPath, err)
		}
		d, err := h.complete(disk{Path: s.dataPath, AllowScheduling: true}, s)
		return map[string]disk{defaultName(d): d}, err
	case label == "config" && configured:
		if err := json.Unmarshal([]byte(config), &wanted); err != nil {
			return nil, fmt.Errorf("failed to unmarshal the default disks annotation: %w", err)
		}
	}
	disks := map[string]disk{}
	for _, w := range wanted {
		name := cmp.Or(w.Name, defaultName(w.disk))
		if _, twice := disks[name]; twice || w.Path == "" {
			return nil, fmt.Errorf("invalid disk %+v", w)
		}
		var err error
		if disks[name], err = h.complete(w.disk, s); err != nil {
			return nil, err
		}
	}
	return disks, nil
}

func defaultName(d disk) string {
	return fmt.Sprintf("default-disk-%08x", crc32.ChecksumIEEE([]byte(d.Path)))
}

func (h hostRoot) complete(d disk, s settings) (disk, error) {
	size, _, err := h.space(d.Path)
	d.Type = "filesystem"
	d.StorageReserved = cmp.Or(d.StorageReserved, size*s.reservedPercent/100)
	return d, err
}

// space rounds down to 100 MiB as upstream does, which also keeps the status from changing at each write.
func (h hostRoot) space(path string) (size, available int64, err error) {
	const unit = 100 << 20
	var stat syscall.Statfs_t
	if err := syscall.Statfs(h.path(path), &stat); err != nil {
		return 0, 0, fmt.Errorf("failed to get disk stat for %s: %w", path, err)
	}
	return int64(stat.Blocks * uint64(stat.Bsize)), int64(stat.Bavail*uint64(stat.Bsize)) / unit * unit, nil
}

// inspect finds a disk ready when Longhorn's own file can be kept on it.
func (h hostRoot) inspect(d disk) diskStatus {
	size, available, err := h.space(d.Path)
	if err == nil {
		err = os.WriteFile(h.path(d.Path+"/longhorn-disk.cfg"), nil, 0o644)
	}
	status := diskStatus{Path: d.Path, StorageMaximum: size, StorageAvailable: available}
	if err != nil {
		status.Conditions = kube.Conditions{condition("Ready", "NoDiskInfo", err.Error()), condition("Schedulable", "DiskNotReady", "the disk is not ready")}
	} else {
		status.Conditions = kube.Conditions{condition("Ready", "", ""), condition("Schedulable", "", "")}
	}
	return status
}
