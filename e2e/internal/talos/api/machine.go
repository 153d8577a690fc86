package api

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/cosi-project/runtime/pkg/safe"
	"github.com/google/uuid"
	"github.com/siderolabs/talos/pkg/machinery/api/common"
	machineapi "github.com/siderolabs/talos/pkg/machinery/api/machine"
	"github.com/siderolabs/talos/pkg/machinery/resources/block"
	"github.com/siderolabs/talos/pkg/machinery/version"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/furrow-dev/furrow/e2e/internal/machine"
	"github.com/furrow-dev/furrow/e2e/internal/talos/kube"
	"github.com/furrow-dev/furrow/e2e/internal/talos/system"
)

// machineService is MachineService on a configured node.
type machineService struct {
	machineapi.UnimplementedMachineServiceServer
	*Server
	sys *system.System

	applying sync.Mutex
	rollback *time.Timer
}

func (m *machineService) requireControlPlane(what string) error {
	if !m.sys.IsControlPlane() {
		return status.Errorf(codes.Unimplemented, "%s is only available on control plane nodes", what)
	}
	return nil
}

func (m *machineService) Version(context.Context, *emptypb.Empty) (*machineapi.VersionResponse, error) {
	info := version.NewVersion()
	info.Tag = m.sys.Machine.Image.TalosVersion
	return &machineapi.VersionResponse{Messages: []*machineapi.Version{{
		Version: info, Platform: &machineapi.PlatformInfo{Name: m.sys.Platform(), Mode: modeOf(m.sys).name}, Features: &machineapi.FeaturesInfo{Rbac: true},
	}}}, nil
}

func (m *machineService) Hostname(context.Context, *emptypb.Empty) (*machineapi.HostnameResponse, error) {
	return &machineapi.HostnameResponse{Messages: []*machineapi.Hostname{{Hostname: m.sys.NodeName()}}}, nil
}

func (m *machineService) ServiceList(context.Context, *emptypb.Empty) (*machineapi.ServiceListResponse, error) {
	list := &machineapi.ServiceList{}
	for _, service := range m.sys.Services() {
		list.Services = append(list.Services, service.Info())
	}
	return &machineapi.ServiceListResponse{Messages: []*machineapi.ServiceList{list}}, nil
}

// ServiceRestart knows only kubelet, of the few services that Talos lets a client restart.
func (m *machineService) ServiceRestart(_ context.Context, in *machineapi.ServiceRestartRequest) (*machineapi.ServiceRestartResponse, error) {
	if in.Id != "kubelet" {
		return nil, fmt.Errorf("service %q doesn't support restart operation via API", in.Id)
	}
	m.Host.RestartKubelet()
	return &machineapi.ServiceRestartResponse{Messages: []*machineapi.ServiceRestart{{Resp: fmt.Sprintf("Service %q restarted", in.Id)}}}, nil
}

// Kubeconfig is made from the config alone, so it works before there is a cluster.
func (m *machineService) Kubeconfig(_ *emptypb.Empty, stream machineapi.MachineService_KubeconfigServer) error {
	if err := m.requireControlPlane("kubeconfig"); err != nil {
		return err
	}
	content, err := kube.AdminKubeconfig(m.sys.Config.Get())
	if err != nil {
		return err
	}
	var packed bytes.Buffer
	compressor := gzip.NewWriter(&packed)
	archive := tar.NewWriter(compressor)
	err = archive.WriteHeader(&tar.Header{Name: "kubeconfig", Mode: 0o600, Size: int64(len(content)), ModTime: time.Now()})
	if err == nil {
		_, err = archive.Write(content)
	}
	if err = errors.Join(err, archive.Close(), compressor.Close()); err != nil {
		return fmt.Errorf("pack kubeconfig: %w", err)
	}
	return stream.Send(&common.Data{Bytes: packed.Bytes()})
}

func (m *machineService) ImagePull(ctx context.Context, in *machineapi.ImagePullRequest) (*machineapi.ImagePullResponse, error) {
	if in.Namespace != common.ContainerdNamespace_NS_CRI && in.Namespace != common.ContainerdNamespace_NS_SYSTEM {
		return nil, status.Errorf(codes.InvalidArgument, "invalid namespace %s", in.Namespace)
	}
	if err := m.Host.PullImage(ctx, in.Reference); errors.Is(err, kube.ErrNoImage) {
		return nil, status.Errorf(codes.NotFound, "error pulling image: %s", err)
	} else if err != nil {
		return nil, err
	}
	return &machineapi.ImagePullResponse{Messages: []*machineapi.ImagePull{{}}}, nil
}

func (m *machineService) stop(request Stop) (actor string) {
	request.Actor = uuid.NewString()
	m.Host.Stop(request)
	return request.Actor
}

func (m *machineService) Reboot(context.Context, *machineapi.RebootRequest) (*machineapi.RebootResponse, error) {
	return &machineapi.RebootResponse{Messages: []*machineapi.Reboot{{ActorId: m.stop(Stop{Reboot: true})}}}, nil
}

func (m *machineService) Shutdown(_ context.Context, in *machineapi.ShutdownRequest) (*machineapi.ShutdownResponse, error) {
	return &machineapi.ShutdownResponse{Messages: []*machineapi.Shutdown{{ActorId: m.stop(Stop{Drain: !in.Force})}}}, nil
}

// Reset acknowledges first and works afterwards.
func (m *machineService) Reset(ctx context.Context, in *machineapi.ResetRequest) (*machineapi.ResetResponse, error) {
	if len(in.UserDisksToWipe) > 0 && in.Mode == machineapi.ResetRequest_SYSTEM_DISK {
		return nil, errors.New("reset failed: invalid input, wipe mode SYSTEM_DISK doesn't support UserDisksToWipe parameter")
	}
	if len(in.SystemPartitionsToWipe) > 0 && in.Mode == machineapi.ResetRequest_USER_DISKS {
		return nil, errors.New("reset failed: invalid input, wipe mode USER_DISKS doesn't support SystemPartitionsToWipe parameter")
	}
	for _, device := range in.UserDisksToWipe {
		switch slices.IndexFunc(m.sys.Machine.Disks, func(d machine.Disk) bool { return "/dev/"+d.Device == device }) {
		case -1:
			return nil, fmt.Errorf("reset user disk failed: device %s wasn't found", device)
		case 0:
			return nil, fmt.Errorf("reset user disk failed: device %s is the system disk", device)
		}
	}
	for _, partition := range in.SystemPartitionsToWipe {
		if _, err := safe.StateGetByID[*block.VolumeStatus](ctx, m.sys.Resources.State, partition.Label); err != nil {
			return nil, fmt.Errorf("failed to get volume status with label %q: %w", partition.Label, err)
		}
	}
	return &machineapi.ResetResponse{Messages: []*machineapi.Reset{{ActorId: m.stop(Stop{Reboot: in.Reboot, Drain: in.Graceful, Reset: in})}}}, nil
}
