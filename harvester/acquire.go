package harvester

import (
	"context"
	"crypto/rand"
	"fmt"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Hold takes the Lease for a process of its owner, and renews it until ctx ends. Only the workstation
// creates a missing Lease. The error is a *HeldError when the Lease has another owner, is another
// cluster's, or has a live holder of another identity.
//
// No clocks are compared: another holder is live if it is seen to renew, which takes about 2 seconds,
// and dead once it has not for 20. A holder of the same identity is replaced at once.
func (c *Client) Hold(ctx context.Context, owner Owner, identity string) (*Hold, error) {
	hold, err := c.acquire(ctx, owner, identity)
	if err != nil {
		return nil, fmt.Errorf("hold Lease %s: %w", c.target.leaseName(), err)
	}
	return hold, nil
}

// Seize makes the workstation the owner, and then holds the Lease. A holder in the cluster is waited
// for until it lets go or must have stopped. A live one on a workstation gives a *HeldError.
func (c *Client) Seize(ctx context.Context, identity string) (*Hold, error) {
	err := c.swapLease(ctx, func(object *coordinationv1.Lease) (*coordinationv1.Lease, error) {
		if object == nil || c.target.ClusterUID == "" || c.target.held(object).Foreign ||
			describeLease(object).Owner == OwnerWorkstation {
			return nil, nil
		}
		// The holder stays in place. It can no longer renew, and it clears itself once it has stopped.
		changeOwner(object, OwnerWorkstation)
		return object, nil
	})
	if err != nil {
		return nil, fmt.Errorf("seize Lease %s: %w", c.target.leaseName(), err)
	}
	return c.Hold(ctx, OwnerWorkstation, identity)
}

func (c *Client) acquire(ctx context.Context, owner Owner, identity string) (*Hold, error) {
	if err := c.target.requireUID(); err != nil {
		return nil, err
	}
	if identity == "" {
		return nil, permanentf("a holder needs an identity")
	}
	b := bid{target: c.target, owner: owner, identity: identity, token: rand.Text()}
	for {
		if err := c.swapLease(ctx, b.decide); err != nil {
			return nil, err
		}
		if !b.wonAt.IsZero() {
			return startHold(ctx, c, b), nil
		}
		if err := sleep(ctx, pollInterval); err != nil {
			return nil, fmt.Errorf("wait for %s to let go: %w", b.rival.Holder, err)
		}
	}
}

// bid is one attempt to become the holder.
type bid struct {
	target          Target
	owner           Owner
	identity, token string

	// rival is the Lease as first seen with another holder, at rivalSeenAt on our own clock.
	rival       Lease
	rivalSeenAt time.Time

	// wonAt is a moment before the write that took the Lease, at epoch.
	wonAt time.Time
	epoch int64
}

func (b *bid) decide(object *coordinationv1.Lease) (*coordinationv1.Lease, error) {
	b.wonAt = time.Time{}
	if object == nil && b.owner == OwnerWorkstation {
		object = b.target.newLease()
	}
	held := b.target.held(object)
	lease := held.Lease
	if !lease.Exists || held.Foreign || lease.Owner != b.owner {
		return nil, held
	}
	if lease.Holder != "" && lease.Holder != b.identity {
		if !b.rival.Exists {
			b.rival, b.rivalSeenAt = lease, time.Now()
		}
		if lease.Holder != b.rival.Holder || !lease.RenewedAt.Equal(b.rival.RenewedAt) {
			return nil, held
		}
		if time.Since(b.rivalSeenAt) < promisedDuration(object) {
			return nil, nil
		}
	}
	now := metav1.NowMicro()
	b.wonAt, b.epoch = now.Time, lease.Epoch
	metav1.SetMetaDataAnnotation(&object.ObjectMeta, annotationHold, b.token)
	object.Spec = coordinationv1.LeaseSpec{
		HolderIdentity: &b.identity, LeaseDurationSeconds: new(int32(leaseDuration / time.Second)),
		AcquireTime: &now, RenewTime: &now,
	}
	return object, nil
}

// promisedDuration is the holder's own figure, which another version of Furrow may set differently.
func promisedDuration(object *coordinationv1.Lease) time.Duration {
	if seconds := object.Spec.LeaseDurationSeconds; seconds != nil {
		return time.Duration(*seconds) * time.Second
	}
	return leaseDuration
}
