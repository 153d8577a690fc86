//go:build linux

package probe

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/furrow-dev/furrow/agent/internal/report"
	agentv1 "github.com/furrow-dev/furrow/protocol/furrow/agent/v1"
)

const (
	mountTable = "/proc/self/mountinfo"
	// spaceInterval is how often free space is read, which cannot be watched.
	spaceInterval = 10 * time.Second

	ephemeralID      = "EPHEMERAL"
	userVolumePrefix = "u-"
)

// Mounts posts the volumes in the kernel's mount table, which may disagree with Talos: the user
// volumes in volumeDir, and EPHEMERAL, on which stateDir lies.
func Mounts(ctx context.Context, board *report.Board, stateDir, volumeDir string) error {
	wake, failed := make(chan struct{}, 1), make(chan error, 1)
	go func() { failed <- watchMountTable(ctx, wake) }()
	timers := map[mounted]*syncTimer{}
	for {
		select {
		case err := <-failed:
			return err
		case <-wake:
		case <-time.After(board.Until(spaceInterval)):
		}
		table, err := os.ReadFile(mountTable)
		if err != nil {
			return fmt.Errorf("read mount table: %w", err)
		}
		volumes := findVolumes(string(table), stateDir, volumeDir)
		maps.DeleteFunc(timers, func(volume mounted, _ *syncTimer) bool { return volumes[volume.id] != volume })
		section := &agentv1.Mounts{}
		for _, id := range slices.Sorted(maps.Keys(volumes)) {
			volume := volumes[id]
			if timers[volume] == nil {
				timers[volume] = &syncTimer{}
			}
			mount := measureSpace(volume)
			if !volume.readOnly {
				timers[volume].measure(volume.dir, mount, wake)
			}
			section.Mounts = append(section.Mounts, mount)
		}
		board.Post(&agentv1.Report{Mounts: section})
	}
}

// watchMountTable nudges once it is watching, and at each change until the context ends.
func watchMountTable(ctx context.Context, wake chan<- struct{}) error {
	// Not an os.File: Go's poller would consume the table's events.
	table, err := unix.Open(mountTable, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return fmt.Errorf("open mount table: %w", err)
	}
	defer unix.Close(table)
	ended, end, err := os.Pipe()
	if err != nil {
		return fmt.Errorf("watch mount table: %w", err)
	}
	defer ended.Close()
	context.AfterFunc(ctx, func() { end.Close() })
	watched := []unix.PollFd{{Fd: int32(table), Events: unix.POLLPRI}, {Fd: int32(ended.Fd()), Events: unix.POLLIN}}
	for ctx.Err() == nil {
		nudge(wake)
		if _, err := unix.Poll(watched, -1); err != nil && !errors.Is(err, unix.EINTR) {
			return fmt.Errorf("watch mount table: %w", err)
		}
	}
	return nil
}

// mounted is a volume in the mount table. Path is where the host has it, and dir where the agent does.
type mounted struct {
	id, path, dir string
	readOnly      bool
}

// findVolumes reads the format of proc_pid_mountinfo(5). A later mount hides an earlier one.
func findVolumes(table, stateDir, volumeDir string) map[string]mounted {
	volumes := map[string]mounted{}
	deepest := 0
	for line := range strings.Lines(table) {
		fields := strings.Fields(line)
		if len(fields) < 9 {
			continue
		}
		point := fields[4]
		// A filesystem that an error made read-only shows it in the last field alone.
		readOnly := slices.Contains(strings.Split(fields[5]+","+fields[len(fields)-1], ","), "ro")
		if path.Dir(point) == volumeDir {
			id := text(userVolumePrefix + path.Base(point))
			volumes[id] = mounted{id, text(point), point, readOnly}
		} else if len(point) >= deepest && strings.HasPrefix(stateDir+"/", strings.TrimSuffix(point, "/")+"/") {
			deepest = len(point)
			volumes[ephemeralID] = mounted{ephemeralID, "/var", stateDir, readOnly}
		}
	}
	return volumes
}

func measureSpace(volume mounted) *agentv1.Mount {
	mount := &agentv1.Mount{VolumeId: volume.id, Path: volume.path, ReadOnly: volume.readOnly}
	var stat unix.Statfs_t
	if err := unix.Statfs(volume.dir, &stat); err != nil {
		mount.Error = "read free space: " + err.Error()
		return mount
	}
	mount.SizeBytes = stat.Blocks * uint64(stat.Bsize)
	// Whole MiB, so that each line of a log is not a change.
	mount.FreeBytes = stat.Bavail * uint64(stat.Bsize) &^ (1<<20 - 1)
	return mount
}
