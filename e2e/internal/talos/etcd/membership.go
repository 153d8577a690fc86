package etcd

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/siderolabs/talos/pkg/machinery/constants"
	etcdres "github.com/siderolabs/talos/pkg/machinery/resources/etcd"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/furrow-dev/furrow/e2e/internal/talos/system"
)

const (
	promoteTimeout = 10 * time.Minute
	leaveTimeout   = 5 * time.Minute
)

// join adds the node as a learner, and returns etcd's initial-cluster setting and the new ID.
func (m *Member) join(ctx context.Context) (cluster string, id uint64, err error) {
	ctx, cancel := context.WithTimeout(ctx, constants.EtcdJoinTimeout)
	defer cancel()
	m.sys.Logs.Printf("etcd is waiting to join the cluster, if this node is the first node in the cluster, "+
		"please run `talosctl bootstrap` against one of the following IPs: %v", m.sys.Addresses.Get())

	var added *clientv3.MemberAddResponse
	if !m.sys.Retry(ctx, controller, m.sys.Timing.EtcdJoin, func() error {
		err = m.askAny(ctx, func(ctx context.Context, client *clientv3.Client) (err error) {
			added, err = m.addLearner(ctx, client)
			return err
		})
		return err
	}) {
		return "", 0, fmt.Errorf("failed to build cluster arguments: %w", err)
	}
	m.sys.Record("etcd-learner-added", etcdres.FormatMemberID(added.Member.ID))

	var entries []string
	for _, member := range added.Members {
		name := member.Name
		if member.ID == added.Member.ID {
			name = m.sys.NodeName()
		}
		for _, url := range member.PeerURLs {
			entries = append(entries, name+"="+url)
		}
	}
	return strings.Join(entries, ","), added.Member.ID, nil
}

// addLearner first removes any member of the node's name, and one left by an attempt whose reply was lost.
func (m *Member) addLearner(ctx context.Context, client *clientv3.Client) (*clientv3.MemberAddResponse, error) {
	list, err := client.MemberList(ctx)
	if err != nil {
		return nil, fmt.Errorf("error getting etcd member list: %w", err)
	}
	for _, member := range list.Members {
		if member.Name == m.sys.NodeName() || (member.Name == "" && slices.Equal(member.PeerURLs, m.peerURLs())) {
			if _, err := client.MemberRemove(ctx, member.ID); err != nil {
				return nil, fmt.Errorf("error removing self from the member list: %w", err)
			}
		}
	}
	added, err := client.MemberAddAsLearner(ctx, m.peerURLs())
	if err != nil {
		return nil, fmt.Errorf("error adding member: %w", err)
	}
	return added, nil
}

// promote makes a new learner vote. As in Talos, one that misses its time stays a learner.
func (m *Member) promote(ctx context.Context, learner uint64) {
	if learner == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, promoteTimeout)
	defer cancel()
	if m.sys.Retry(ctx, controller, m.sys.Timing.EtcdPromote, func() error {
		return m.askAny(ctx, func(ctx context.Context, client *clientv3.Client) error {
			if _, err := client.MemberPromote(ctx, learner); !errors.Is(err, rpctypes.ErrMemberNotLearner) {
				return err
			}
			return nil
		})
	}) {
		m.sys.Logs.Printf("successfully promoted etcd member")
		m.sys.Record("etcd-member-joined", etcdres.FormatMemberID(learner))
	}
}

// followAddress tells the cluster when the member's address has changed, if the member still has a quorum.
func (m *Member) followAddress(ctx context.Context) {
	system.Follow(ctx, m.sys, func() ([]string, bool) {
		wanted := m.peerURLs()
		return wanted, len(wanted) > 0 && m.sys.Up("etcd")
	}, func(ctx context.Context, wanted []string) {
		m.sys.Retry(ctx, "etcd.AdvertisedPeerController", m.sys.Timing.Restart, func() error {
			return m.ask(ctx, loopback(), func(ctx context.Context, client *clientv3.Client) error {
				list, err := client.MemberList(ctx)
				if err != nil {
					return err
				}
				for _, member := range list.Members {
					if member.ID == list.Header.MemberId && !slices.Equal(member.PeerURLs, wanted) {
						_, err = client.MemberUpdate(ctx, member.ID, wanted)
					}
				}
				return err
			})
		})
	})
}

// Leave removes the member from its cluster, stops it and deletes its data.
func (m *Member) Leave(ctx context.Context) error {
	id, err := m.localID(ctx)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(clientv3.WithRequireLeader(ctx), leaveTimeout)
	defer cancel()
	client, err := m.ClusterClient(ctx)
	if err != nil {
		return err
	}
	defer client.Close()
	_, err = client.MemberRemove(ctx, id)
	for (errors.Is(err, rpctypes.ErrUnhealthy) || errors.Is(err, rpctypes.ErrStopped)) && system.Sleep(ctx, m.sys.Timing.Retry) {
		_, err = client.MemberRemove(ctx, id)
	}
	if err != nil && !errors.Is(err, rpctypes.ErrMemberNotFound) {
		return fmt.Errorf("failed to remove member %d: %w", id, err)
	}
	m.Stop()
	m.sys.Record("etcd-member-left", "")
	if err := os.RemoveAll(m.sys.Path(constants.EtcdDataPath)); err != nil {
		return fmt.Errorf("failed to remove %s: %w", constants.EtcdDataPath, err)
	}
	return nil
}
