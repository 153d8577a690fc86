package talos

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	machineapi "github.com/siderolabs/talos/pkg/machinery/api/machine"
	"github.com/siderolabs/talos/pkg/machinery/constants"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/furrow-dev/furrow/coordinator/internal/snapshot"
)

// What Talos has no resource for, and so must be polled.
const (
	sourceServices = "services"
	sourceEtcd     = "etcd state"
)

const stateRunning = "Running"

// repeat polls often until poll says that things have settled, then rarely, and at once when due.
func (s *session) repeat(ctx context.Context, due <-chan struct{}, poll func(context.Context) (settled bool, err error)) error {
	for {
		settled, err := poll(ctx)
		if err != nil {
			return err
		}
		pause := s.cluster.timing.unsettled
		if settled {
			pause = s.cluster.timing.settled
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-due:
		case <-time.After(pause):
		}
	}
}

func bringForward(due chan<- struct{}) {
	select {
	case due <- struct{}{}:
	default:
	}
}

// pollServices sees the services that do not run, which have no resource.
func (s *session) pollServices(ctx context.Context) (bool, error) {
	callCtx, cancel := context.WithTimeout(ctx, s.cluster.timing.poll)
	defer cancel()
	reply, err := s.node.machine.ServiceList(callCtx, &emptypb.Empty{})
	if status.Code(err) == codes.DeadlineExceeded {
		return false, errNoAnswer
	} else if err != nil {
		return false, fmt.Errorf("list its services: %s", message(err))
	}
	services := map[string]snapshot.Service{}
	settled := true
	for _, list := range reply.GetMessages() {
		for _, info := range list.GetServices() {
			service := snapshot.Service{State: info.GetState(), Healthy: info.GetHealth().GetHealthy()}
			if events := info.GetEvents().GetEvents(); len(events) > 0 {
				service.LastEvent = events[len(events)-1].GetMsg()
			}
			services[info.GetId()] = service
			settled = settled && slices.Contains([]string{stateRunning, "Finished", "Skipped", "Failed"}, service.State)
		}
	}
	log := s.node.pullLog(callCtx, services)
	s.send(ctx, func() {
		services := withPullErrors(maps.Clone(services), s.services, log)
		if services["etcd"] != s.services["etcd"] {
			bringForward(s.etcdDue)
		}
		s.services = services
		delete(s.awaited, sourceServices)
	})
	// Kubelet is among the last services that a boot adds to the list.
	_, listed := services["kubelet"]
	return settled && listed, nil
}

// pollEtcd has settled once every control plane in the spec votes.
func (s *session) pollEtcd(ctx context.Context) (bool, error) {
	callCtx, cancel := context.WithTimeout(ctx, s.cluster.timing.poll)
	defer cancel()
	var etcd snapshot.Etcd
	etcd.HasData, etcd.DataKnown = s.node.etcdData(callCtx)
	if etcd.HasData {
		etcd.Members, etcd.Error = s.node.etcdMembers(callCtx)
	}
	s.send(ctx, func() {
		s.etcd = etcd
		delete(s.awaited, sourceEtcd)
	})
	joining := slices.ContainsFunc(etcd.Members, func(m snapshot.EtcdMember) bool { return m.Learner })
	return !joining && len(etcd.Members) >= s.cluster.spec.Cluster.ControlPlane.Replicas, nil
}

func (n *connection) etcdData(ctx context.Context) (hasData, known bool) {
	stream, err := n.machine.List(ctx, &machineapi.ListRequest{Root: constants.EtcdDataPath})
	if err != nil {
		return false, false
	}
	for {
		file, err := stream.Recv()
		switch {
		case err != nil:
			return false, errors.Is(err, io.EOF)
		case file.GetError() != "":
			return false, false
		case file.GetName() != constants.EtcdDataPath && file.GetRelativeName() != ".":
			return true, true
		}
	}
}

func (n *connection) etcdMembers(ctx context.Context) (members []snapshot.EtcdMember, failure string) {
	reply, err := n.machine.EtcdMemberList(ctx, &machineapi.EtcdMemberListRequest{QueryLocal: true})
	if err != nil {
		return nil, message(err)
	}
	for _, list := range reply.GetMessages() {
		for _, m := range list.GetMembers() {
			members = append(members, snapshot.EtcdMember{ID: m.GetId(), Hostname: m.GetHostname(), PeerURLs: m.GetPeerUrls(), Learner: m.GetIsLearner()})
		}
	}
	slices.SortFunc(members, func(a, b snapshot.EtcdMember) int {
		return cmp.Or(cmp.Compare(a.Hostname, b.Hostname), cmp.Compare(a.ID, b.ID))
	})
	return members, ""
}
