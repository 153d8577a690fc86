package kubevip

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/furrow-dev/furrow/e2e/internal/addons/control"
	"github.com/furrow-dev/furrow/e2e/internal/addons/lease"
	"github.com/furrow-dev/furrow/e2e/internal/faults"
)

// manager holds the address for as long as it holds the Lease.
type manager struct {
	config
	faults *control.State
	elect  *lease.Candidate
	// chosen reports whether this is the one follower that a split brain affects.
	chosen func(ctx context.Context, node string) bool
	// hold puts the address on the link and announces it, or takes it off.
	hold func(bool) error

	leader  string
	renewed time.Time // zero unless this node leads
}

func (c config) candidate(api lease.API) *lease.Candidate {
	return &lease.Candidate{API: api, Namespace: c.leaseNamespace, Name: c.lease, Identity: c.node, Duration: c.leaseDuration}
}

// run ends when leadership is lost, as upstream's does: the kubelet then starts it again.
func (m *manager) run(ctx context.Context) (err error) {
	slog.Info("cluster membership", "namespace", m.leaseNamespace, "lock", m.lease, "id", m.node)
	if err := m.hold(false); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, m.hold(false)) }()
	for again := true; again; again = control.Sleep(ctx, m.retryPeriod) {
		if err := m.round(ctx); err != nil {
			return err
		}
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), m.retryPeriod)
	defer cancel()
	return errors.Join(m.hold(false), m.elect.Release(ctx))
}

func (m *manager) round(ctx context.Context) error {
	leading, deadline := !m.renewed.IsZero(), time.Now().Add(m.renewDeadline)
	if leading {
		deadline = m.renewed.Add(m.renewDeadline)
	}
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()

	holder, err := m.try(ctx)
	if err != nil {
		slog.Error("error retrieving resource lock", "lock", m.leaseNamespace+"/"+m.lease, "err", err)
	} else if holder != m.leader {
		m.leader = holder
		slog.Info("New leader", "leader", holder)
	}
	switch {
	case holder == m.node:
		m.renewed = time.Now()
		return m.hold(true)
	case leading && (err == nil || !time.Now().Before(deadline)):
		return errors.New("lost leadership, restarting kube-vip")
	case leading:
		return m.hold(true) // upstream announces on a timer of its own, whether or not it can renew
	default:
		return m.hold(err == nil && m.faults.Has(faults.KubeVIPSplitBrain, "") && m.chosen(ctx, m.node))
	}
}

func (m *manager) try(ctx context.Context) (string, error) {
	if !m.faults.Until(ctx, func(set faults.Set) bool { return !set.Has(faults.KubeVIPNeverClaims, m.node) }) {
		return "", ctx.Err()
	}
	return m.elect.Try(ctx)
}
