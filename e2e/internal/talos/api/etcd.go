package api

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/siderolabs/talos/pkg/machinery/api/common"
	machineapi "github.com/siderolabs/talos/pkg/machinery/api/machine"
	"github.com/siderolabs/talos/pkg/machinery/constants"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/furrow-dev/furrow/e2e/internal/talos/etcd"
)

// Bootstrap makes Talos's checks in Talos's order. Success means only that etcd is about to start.
func (m *machineService) Bootstrap(ctx context.Context, in *machineapi.BootstrapRequest) (*machineapi.BootstrapResponse, error) {
	within := func(timeout time.Duration, met func() bool) bool {
		ctx, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		return m.sys.Await(ctx, met)
	}
	switch {
	case !within(time.Second, m.sys.ServiceUp("cri").Met):
		return nil, status.Error(codes.FailedPrecondition, "bootstrap is not available yet")
	case !m.sys.IsControlPlane():
		return nil, status.Error(codes.FailedPrecondition, "bootstrap can only be performed on a control plane node")
	case !within(5*time.Second, m.sys.TimeSynced.Get):
		return nil, status.Error(codes.FailedPrecondition, "time is not in sync yet")
	case m.Etcd.HasData():
		return nil, status.Error(codes.AlreadyExists, etcd.ErrNotEmpty.Error())
	}
	if err := m.Etcd.Bootstrap(etcd.Start{Bootstrap: true, Recover: in.RecoverEtcd, SkipHashCheck: in.RecoverSkipHashCheck}); err != nil {
		return nil, err
	}
	return &machineapi.BootstrapResponse{Messages: []*machineapi.Bootstrap{{}}}, nil
}

func (m *machineService) etcdClient(ctx context.Context, what string, local bool) (*clientv3.Client, error) {
	if err := m.requireControlPlane(what); err != nil {
		return nil, err
	}
	if local {
		return m.Etcd.LocalClient()
	}
	return m.Etcd.ClusterClient(ctx)
}

func (m *machineService) EtcdMemberList(ctx context.Context, in *machineapi.EtcdMemberListRequest) (*machineapi.EtcdMemberListResponse, error) {
	client, err := m.etcdClient(ctx, "member list", in.QueryLocal)
	if err != nil {
		return nil, err
	}
	defer client.Close()
	list, err := client.MemberList(clientv3.WithRequireLeader(ctx))
	if err != nil {
		return nil, err
	}
	members := &machineapi.EtcdMembers{}
	for _, member := range list.Members {
		members.LegacyMembers = append(members.LegacyMembers, member.Name)
		members.Members = append(members.Members, &machineapi.EtcdMember{
			Id: member.ID, Hostname: member.Name, PeerUrls: member.PeerURLs, ClientUrls: member.ClientURLs, IsLearner: member.IsLearner,
		})
	}
	return &machineapi.EtcdMemberListResponse{Messages: []*machineapi.EtcdMembers{members}}, nil
}

func (m *machineService) EtcdStatus(ctx context.Context, _ *emptypb.Empty) (*machineapi.EtcdStatusResponse, error) {
	client, err := m.etcdClient(ctx, "etcd status", true)
	if err != nil {
		return nil, err
	}
	defer client.Close()
	s, err := client.Status(ctx, client.Endpoints()[0])
	if err != nil {
		return nil, fmt.Errorf("failed to query etcd status: %w", err)
	}
	return &machineapi.EtcdStatusResponse{Messages: []*machineapi.EtcdStatus{{MemberStatus: &machineapi.EtcdMemberStatus{
		MemberId: s.Header.MemberId, ProtocolVersion: s.Version, StorageVersion: s.StorageVersion, DbSize: s.DbSize, DbSizeInUse: s.DbSizeInUse,
		Leader: s.Leader, RaftIndex: s.RaftIndex, RaftTerm: s.RaftTerm, RaftAppliedIndex: s.RaftAppliedIndex, Errors: s.Errors, IsLearner: s.IsLearner,
	}}}}, nil
}

func (m *machineService) EtcdRemoveMemberByID(ctx context.Context, in *machineapi.EtcdRemoveMemberByIDRequest) (*machineapi.EtcdRemoveMemberByIDResponse, error) {
	client, err := m.etcdClient(ctx, "etcd remove member", false)
	if err != nil {
		return nil, err
	}
	defer client.Close()
	switch _, err := client.MemberRemove(clientv3.WithRequireLeader(ctx), in.MemberId); {
	case errors.Is(err, rpctypes.ErrMemberNotFound):
		return nil, status.Error(codes.NotFound, fmt.Sprintf("failed to remove member %d: %v", in.MemberId, err))
	case err != nil:
		return nil, fmt.Errorf("failed to remove member: failed to remove member %d: %w", in.MemberId, err)
	}
	m.sys.Record("etcd-member-removed", fmt.Sprintf("%016x", in.MemberId))
	return &machineapi.EtcdRemoveMemberByIDResponse{Messages: []*machineapi.EtcdRemoveMemberByID{{}}}, nil
}

func (m *machineService) EtcdLeaveCluster(ctx context.Context, _ *machineapi.EtcdLeaveClusterRequest) (*machineapi.EtcdLeaveClusterResponse, error) {
	if err := m.requireControlPlane("etcd leave"); err != nil {
		return nil, err
	}
	if err := m.Etcd.Leave(ctx); err != nil {
		return nil, fmt.Errorf("failed to leave cluster: %w", err)
	}
	return &machineapi.EtcdLeaveClusterResponse{Messages: []*machineapi.EtcdLeaveCluster{{}}}, nil
}

func (m *machineService) EtcdForfeitLeadership(ctx context.Context, _ *machineapi.EtcdForfeitLeadershipRequest) (*machineapi.EtcdForfeitLeadershipResponse, error) {
	if err := m.requireControlPlane("etcd forfeit leadership"); err != nil {
		return nil, err
	}
	successor, err := m.Etcd.ForfeitLeadership(ctx)
	if err != nil {
		return nil, err
	}
	return &machineapi.EtcdForfeitLeadershipResponse{Messages: []*machineapi.EtcdForfeitLeadership{{Member: successor}}}, nil
}

func (m *machineService) EtcdSnapshot(_ *machineapi.EtcdSnapshotRequest, stream machineapi.MachineService_EtcdSnapshotServer) error {
	client, err := m.etcdClient(stream.Context(), "etcd snapshot", true)
	if err != nil {
		return err
	}
	defer client.Close()
	snapshot, err := client.SnapshotWithVersion(stream.Context())
	if err != nil {
		return fmt.Errorf("failed reading etcd snapshot: %w", err)
	}
	defer snapshot.Snapshot.Close()
	_, err = io.Copy(dataWriter{stream}, snapshot.Snapshot)
	return err
}

// EtcdRecover only stores the snapshot, for a Bootstrap that asks for it.
func (m *machineService) EtcdRecover(stream machineapi.MachineService_EtcdRecoverServer) error {
	if _, err := os.Stat(m.sys.Path(filepath.Dir(constants.EtcdRecoverySnapshotPath))); err != nil {
		return status.Error(codes.FailedPrecondition, "etcd service is not ready for recovery yet")
	}
	if err := m.requireControlPlane("etcd recover"); err != nil {
		return err
	}
	var snapshot []byte
	for {
		chunk, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		}
		snapshot = append(snapshot, chunk.Bytes...)
	}
	if err := m.sys.WriteFile(constants.EtcdRecoverySnapshotPath, snapshot, 0o600); err != nil {
		return err
	}
	return stream.SendAndClose(&machineapi.EtcdRecoverResponse{Messages: []*machineapi.EtcdRecover{{}}})
}

// dataWriter sends what is written to it as a stream of Data.
type dataWriter struct {
	stream interface{ Send(*common.Data) error }
}

func (w dataWriter) Write(chunk []byte) (int, error) {
	return len(chunk), w.stream.Send(&common.Data{Bytes: chunk})
}
