package etcd

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/cosi-project/runtime/pkg/safe"
	"github.com/cosi-project/runtime/pkg/state"
	"github.com/siderolabs/talos/pkg/machinery/constants"
	etcdres "github.com/siderolabs/talos/pkg/machinery/resources/etcd"
	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/client/v3/concurrency"
)

const (
	quorumTimeout   = 15 * time.Second
	memberIDTimeout = 3 * time.Minute
)

// localID waits for the member to be healthy, since only then does Talos know its ID.
func (m *Member) localID(ctx context.Context) (uint64, error) {
	ctx, cancel := context.WithTimeout(ctx, memberIDTimeout)
	defer cancel()
	member, err := safe.StateWatchFor[*etcdres.Member](ctx, m.sys.Resources.State,
		etcdres.NewMember(etcdres.NamespaceName, etcdres.LocalMemberID).Metadata(), state.WithEventTypes(state.Created))
	if err != nil {
		return 0, fmt.Errorf("failed to get local etcd member ID: %w", err)
	}
	return etcdres.ParseMemberID(member.TypedSpec().MemberID)
}

// CheckForUpgrade refuses two members, or any that is unwell. Its lock is held for the check alone.
func (m *Member) CheckForUpgrade(ctx context.Context) error {
	client, err := m.ClusterClient(ctx)
	if err != nil {
		return fmt.Errorf("failed to create etcd client: %w", err)
	}
	defer client.Close()
	session, err := concurrency.NewSession(client, concurrency.WithContext(ctx))
	if err != nil {
		return fmt.Errorf("failed to acquire upgrade mutex: error establishing etcd concurrency session: %w", err)
	}
	defer session.Close()
	if err := concurrency.NewMutex(session, constants.EtcdTalosEtcdUpgradeMutex).TryLock(ctx); err != nil {
		return fmt.Errorf("failed to acquire upgrade mutex: error trying to lock etcd upgrade mutex: %w", err)
	}
	if err := m.checkMembers(ctx, client); err != nil {
		return fmt.Errorf("error validating etcd for upgrade: %w", err)
	}
	return nil
}

func (m *Member) checkMembers(ctx context.Context, client *clientv3.Client) error {
	list, err := client.MemberList(ctx)
	if err != nil {
		return err
	}
	if len(list.Members) == 2 {
		return errors.New("etcd member count(2) is insufficient to maintain quorum if upgrade commences")
	}
	for _, member := range list.Members {
		if member.Name == "" {
			return fmt.Errorf("etcd member %016x is not started, all members must be running to perform an upgrade", member.ID)
		}
		if err := m.readFrom(ctx, member.ClientURLs); err != nil {
			return fmt.Errorf("etcd member %016x is not healthy; all members must be healthy to perform an upgrade: %w", member.ID, err)
		}
	}
	return nil
}

func (m *Member) readFrom(ctx context.Context, endpoints []string) error {
	ctx, cancel := context.WithTimeout(ctx, quorumTimeout)
	defer cancel()
	client, err := m.clientOf(endpoints)
	if err != nil {
		return err
	}
	defer client.Close()
	_, err = client.Get(ctx, "health")
	return err
}

// ForfeitLeadership hands the lead to the first other member, well or not, and returns its name. It returns
// none if this member does not lead.
func (m *Member) ForfeitLeadership(ctx context.Context) (string, error) {
	id, err := m.localID(ctx)
	if err != nil {
		return "", err
	}
	client, err := m.LocalClient()
	if err != nil {
		return "", err
	}
	defer client.Close()
	successor, err := forfeit(clientv3.WithRequireLeader(ctx), client, id)
	if err != nil {
		return "", fmt.Errorf("failed to forfeit leadership: %w", err)
	}
	return successor, nil
}

func forfeit(ctx context.Context, local *clientv3.Client, id uint64) (string, error) {
	list, err := local.MemberList(ctx)
	if err != nil {
		return "", fmt.Errorf("failed to list etcd members: %w", err)
	}
	others := slices.DeleteFunc(list.Members, func(member *etcdserverpb.Member) bool { return member.ID == id })
	if len(others) == 0 {
		return "", errors.New("cannot forfeit leadership, only one member")
	}
	switch _, err := local.MoveLeader(ctx, others[0].ID); {
	case errors.Is(err, rpctypes.ErrNotLeader):
		return "", nil
	case err != nil:
		return "", err
	}
	return others[0].Name, nil
}
