package etcd

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.etcd.io/etcd/client/v3/concurrency"
)

// Campaign stands in an election through the local member, and calls lead if it wins. It returns when ctx
// ends or the lead is lost. The session has etcd's default of a minute, so a leader that dies is missed that late.
func (m *Member) Campaign(ctx context.Context, key string, lead func(context.Context) error) error {
	client, err := m.LocalClient()
	if err != nil {
		return err
	}
	defer client.Close()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	// Giving up needs a quorum, so it gets only so long.
	context.AfterFunc(ctx, func() { time.AfterFunc(attemptTimeout, func() { client.Close() }) })
	session, err := concurrency.NewSession(client)
	if err != nil {
		return fmt.Errorf("failed to create concurrency session: %w", err)
	}
	defer session.Close()
	context.AfterFunc(session.Ctx(), cancel)

	election, name := concurrency.NewElection(session, key), m.sys.NodeName()
	// The lead of an earlier boot is given up, not waited out.
	leader, err := election.Leader(ctx)
	if err == nil && string(leader.Kvs[0].Value) == name {
		err = concurrency.ResumeElection(session, key, string(leader.Kvs[0].Key), leader.Kvs[0].CreateRevision).Resign(ctx)
	}
	if err != nil && !errors.Is(err, concurrency.ErrElectionNoLeader) {
		return fmt.Errorf("failed getting current leader: %w", err)
	}
	if err := election.Campaign(ctx, name); err != nil {
		return fmt.Errorf("failed to conduct campaign: %w", err)
	}
	go func() {
		defer cancel()
		for leader := range election.Observe(ctx) {
			if string(leader.Kvs[0].Value) != name {
				return
			}
		}
	}()
	return lead(ctx)
}
