package api

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/cosi-project/runtime/pkg/safe"
	machineapi "github.com/siderolabs/talos/pkg/machinery/api/machine"
	"github.com/siderolabs/talos/pkg/machinery/api/storage"
	"github.com/siderolabs/talos/pkg/machinery/resources/block"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/furrow-dev/furrow/e2e/internal/talos/system"
)

// List sends the root itself first, as ".", and then what is under it.
func (m *machineService) List(in *machineapi.ListRequest, stream machineapi.MachineService_ListServer) error {
	root := m.sys.Path(in.Root)
	if _, err := os.Lstat(root); err != nil {
		return err
	}
	maxDepth := 1
	if in.Recurse {
		maxDepth = int(in.RecursionDepth)
	}
	return filepath.Walk(root, func(name string, info fs.FileInfo, problem error) error {
		relative, _ := filepath.Rel(root, name) // name is under root
		entry := &machineapi.FileInfo{Name: filepath.Join("/", in.Root, relative), RelativeName: relative}
		if problem != nil {
			entry.Error = problem.Error()
			return stream.Send(entry)
		}
		entry.Size, entry.Mode, entry.Modified, entry.IsDir = info.Size(), uint32(info.Mode()), info.ModTime().Unix(), info.IsDir()
		entry.Link, _ = os.Readlink(name) // empty for what is not a link
		if len(in.Types) == 0 || slices.Contains(in.Types, fileType(info)) {
			if err := stream.Send(entry); err != nil {
				return err
			}
		}
		if info.IsDir() && relative != "." && maxDepth > 0 && strings.Count(relative, "/")+1 >= maxDepth {
			return filepath.SkipDir
		}
		return nil
	})
}

func fileType(info fs.FileInfo) machineapi.ListRequest_Type {
	switch {
	case info.IsDir():
		return machineapi.ListRequest_DIRECTORY
	case info.Mode()&fs.ModeSymlink != 0:
		return machineapi.ListRequest_SYMLINK
	default:
		return machineapi.ListRequest_REGULAR
	}
}

func (m *machineService) Read(in *machineapi.ReadRequest, stream machineapi.MachineService_ReadServer) error {
	file, err := os.Open(m.sys.Path(in.Path))
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = io.Copy(dataWriter{stream}, file)
	return err
}

// Mounts names a volume by the guest's device, where the kernel knows only the real machine's.
func (m *machineService) Mounts(ctx context.Context, _ *emptypb.Empty) (*machineapi.MountsResponse, error) {
	table, err := os.ReadFile(m.sys.Path("/proc/mounts"))
	if err != nil {
		return nil, err
	}
	volumes, err := safe.StateListAll[*block.MountStatus](ctx, m.sys.Resources.State)
	if err != nil {
		return nil, fmt.Errorf("list mounts: %w", err)
	}
	mounts := &machineapi.Mounts{}
	for line := range strings.Lines(string(table)) {
		fields := strings.Fields(line)
		mount := &machineapi.MountStat{Filesystem: fields[0], MountedOn: fields[1]}
		if volume, ok := volumes.Find(func(v *block.MountStatus) bool { return v.TypedSpec().Target == mount.MountedOn }); ok {
			mount.Filesystem = volume.TypedSpec().Source
		}
		var stat syscall.Statfs_t
		if syscall.Statfs(m.sys.Path(mount.MountedOn), &stat) == nil {
			mount.Size, mount.Available = stat.Blocks*uint64(stat.Bsize), stat.Bavail*uint64(stat.Bsize)
		}
		mounts.Stats = append(mounts.Stats, mount)
	}
	return &machineapi.MountsResponse{Messages: []*machineapi.Mounts{mounts}}, nil
}

type storageService struct {
	storage.UnimplementedStorageServiceServer
	sys *system.System
}

func (s *storageService) Disks(ctx context.Context, _ *emptypb.Empty) (*storage.DisksResponse, error) {
	all, err := safe.StateListAll[*block.Disk](ctx, s.sys.Resources.State)
	if err != nil {
		return nil, fmt.Errorf("list disks: %w", err)
	}
	disks := &storage.Disks{}
	for disk := range all.All() {
		spec := disk.TypedSpec()
		disks.Disks = append(disks.Disks, &storage.Disk{
			DeviceName: spec.DevPath, Size: spec.Size, Serial: spec.Serial, Subsystem: spec.SubSystem, Type: storage.Disk_HDD,
			SystemDisk: disk.Metadata().ID() == s.sys.Machine.Disks[0].Device,
		})
	}
	return &storage.DisksResponse{Messages: []*storage.Disks{disks}}, nil
}
