package talos

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"sync"

	machineapi "github.com/siderolabs/talos/pkg/machinery/api/machine"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/furrow-dev/furrow/coordinator/internal/snapshot"
)

// CheckEtcd asks each target now, and fails unless every one's member has a leader and no alarm. What
// observers last saw can be seconds old.
func (c *Cluster) CheckEtcd(ctx context.Context, targets []Target) error {
	_, err := c.workingMembers(ctx, targets)
	return err
}

// workingMembers returns the targets whose members work, by member ID, and why the others do not.
func (c *Cluster) workingMembers(ctx context.Context, targets []Target) (map[uint64]Target, error) {
	ctx, cancel := context.WithTimeout(ctx, 2*c.timing.poll)
	defer cancel()
	ids, failures := make([]uint64, len(targets)), make([]error, len(targets))
	var asking sync.WaitGroup
	for i, t := range targets {
		asking.Go(func() {
			failures[i] = c.onOurNode(ctx, t, "check etcd on", func(ctx context.Context, n *connection) (err error) {
				ids[i], err = n.workingMember(ctx)
				return err
			})
		})
	}
	asking.Wait()
	working := map[uint64]Target{}
	for i, t := range targets {
		if failures[i] == nil {
			working[ids[i]] = t
		}
	}
	return working, errors.Join(failures...)
}

func (n *connection) workingMember(ctx context.Context) (uint64, error) {
	reply, err := n.machine.EtcdStatus(ctx, &emptypb.Empty{})
	if err != nil || len(reply.GetMessages()) == 0 {
		return 0, fmt.Errorf("no status: %s", message(err))
	}
	switch member := reply.GetMessages()[0].GetMemberStatus(); {
	case len(member.GetErrors()) > 0:
		return 0, errors.New(strings.Join(member.GetErrors(), "; "))
	case member.GetLeader() == 0 || member.GetIsLearner():
		return 0, errors.New("its member has no leader, or does not vote")
	default:
		return member.GetMemberId(), nil
	}
}

// RemoveMember takes a node out of etcd, dead or alive, and succeeds if it is no member. It refuses
// unless a majority of those that remain work. The removal goes through one of the others: a node that
// leaves by itself wipes its data, and would join again at its next boot.
func (c *Cluster) RemoveMember(ctx context.Context, hostname string, leaver Target, others []Target) error {
	working, ailing := c.workingMembers(ctx, others)
	if len(working) == 0 {
		return fmt.Errorf("take %s out of etcd: no other member works: %w", hostname, cmp.Or(ailing, errors.New("there is none")))
	}
	survivor := working[slices.Min(slices.Collect(maps.Keys(working)))]
	return c.onOurNode(ctx, survivor, "take "+hostname+" out of etcd, on", func(ctx context.Context, n *connection) error {
		members, failure := n.etcdMembers(ctx)
		if failure != "" {
			return errors.New(failure)
		}
		member, listed, err := removable(members, hostname, leaver.Address, working)
		if err != nil {
			return errors.Join(err, ailing)
		} else if !listed {
			return nil
		}
		c.forfeitLeadership(ctx, leaver)
		_, err = n.machine.EtcdRemoveMemberByID(ctx, &machineapi.EtcdRemoveMemberByIDRequest{MemberId: member})
		if err != nil && status.Code(err) != codes.NotFound {
			return errors.New(message(err))
		}
		return nil
	})
}

// removable finds the node's member. One that never started has only a peer URL.
func removable(members []snapshot.EtcdMember, hostname string, address netip.Addr, working map[uint64]Target) (id uint64, listed bool, err error) {
	remaining, healthy := 0, 0
	for _, member := range members {
		_, works := working[member.ID]
		atAddress := slices.ContainsFunc(member.PeerURLs, func(url string) bool { return strings.Contains(url, "//"+address.String()+":") })
		switch {
		case !works && (member.Hostname == hostname || member.Hostname == "" && atAddress):
			id, listed = member.ID, true
		case works:
			remaining, healthy = remaining+1, healthy+1
		case !member.Learner:
			remaining++
		}
	}
	if listed && healthy*2 <= remaining {
		return id, true, fmt.Errorf("only %d of the %d members that would remain work, which is no quorum", healthy, remaining)
	}
	return id, listed, nil
}

// forfeitLeadership spares the cluster an election. A node that cannot do it leads nothing.
func (c *Cluster) forfeitLeadership(ctx context.Context, t Target) {
	ctx, cancel := context.WithTimeout(ctx, c.timing.poll)
	defer cancel()
	_ = c.onOurNode(ctx, t, "pass etcd's leadership on from", func(ctx context.Context, n *connection) error {
		_, err := n.machine.EtcdForfeitLeadership(ctx, &machineapi.EtcdForfeitLeadershipRequest{})
		return err
	})
}
