package harvester

import (
	"context"
	"fmt"
	"strconv"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	annotationOwner = "furrow.dev/owner"
	annotationEpoch = "furrow.dev/epoch"
	// annotationHold is new for each Hold, and so tells apart two processes that have one identity.
	annotationHold = "furrow.dev/hold"
)

// HeldError says that the Lease is not ours to take, or no longer ours.
type HeldError struct {
	Lease Lease
	// Foreign is true when the Lease is that of another cluster of the same name.
	Foreign bool
}

func (e *HeldError) Error() string {
	switch {
	case !e.Lease.Exists:
		return "the cluster's Lease on Harvester does not exist"
	case e.Foreign:
		return fmt.Sprintf("the Lease on Harvester belongs to another cluster of this name, with UID %q", e.Lease.ClusterUID)
	case e.Lease.Holder == "":
		return fmt.Sprintf("the owner is the %s (epoch %d)", e.Lease.Owner, e.Lease.Epoch)
	}
	return fmt.Sprintf("the owner is the %s (epoch %d), and %s is acting for it", e.Lease.Owner, e.Lease.Epoch, e.Lease.Holder)
}

func (t Target) held(object *coordinationv1.Lease) *HeldError {
	lease := describeLease(object)
	return &HeldError{Lease: lease, Foreign: lease.Exists && lease.ClusterUID != t.ClusterUID}
}

// Lease reads the cluster's Lease.
func (c *Client) Lease(ctx context.Context) (Lease, error) {
	object, err := c.readLease(ctx)
	if err != nil {
		return Lease{}, fmt.Errorf("read Lease %s: %w", c.target.leaseName(), err)
	}
	return describeLease(object), nil
}

func (t Target) leaseName() string { return "furrow-" + t.Cluster }

func (t Target) leaseQuery() query {
	return query{kind: kindLease, namespace: t.Namespace, fields: "metadata.name=" + t.leaseName()}
}

func describeLease(object *coordinationv1.Lease) Lease {
	if object == nil {
		return Lease{}
	}
	lease := Lease{Exists: true, ClusterUID: object.Labels[labelClusterUID], Owner: Owner(object.Annotations[annotationOwner])}
	lease.Epoch, _ = strconv.ParseInt(object.Annotations[annotationEpoch], 10, 64)
	if object.Spec.HolderIdentity != nil {
		lease.Holder = *object.Spec.HolderIdentity
	}
	if object.Spec.RenewTime != nil {
		lease.RenewedAt = object.Spec.RenewTime.Time
	}
	return lease
}

func (t Target) newLease() *coordinationv1.Lease {
	object := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: t.leaseName(), Namespace: t.Namespace, Labels: t.labels()}}
	changeOwner(object, OwnerWorkstation)
	return object
}

func changeOwner(object *coordinationv1.Lease, to Owner) {
	epoch := describeLease(object).Epoch + 1
	metav1.SetMetaDataAnnotation(&object.ObjectMeta, annotationOwner, string(to))
	metav1.SetMetaDataAnnotation(&object.ObjectMeta, annotationEpoch, strconv.FormatInt(epoch, 10))
}

func clearHolder(object *coordinationv1.Lease) {
	object.Spec.HolderIdentity = nil
	delete(object.Annotations, annotationHold)
}

// readLease returns nil when there is none.
func (c *Client) readLease(ctx context.Context) (*coordinationv1.Lease, error) {
	leases, err := list[coordinationv1.Lease](ctx, c, c.target.leaseQuery())
	if err != nil || len(leases) == 0 {
		return nil, err
	}
	return &leases[0], nil
}

// swapLease is compare-and-swap. decide gets the Lease, or nil, and returns the one to write, or nil to
// write nothing. It is asked again whenever somebody else has written in between.
func (c *Client) swapLease(ctx context.Context, decide func(*coordinationv1.Lease) (*coordinationv1.Lease, error)) error {
	for {
		current, err := c.readLease(ctx)
		if err != nil {
			return err
		}
		next, err := decide(current)
		if next == nil || err != nil {
			return err
		}
		err = c.writeLease(ctx, next)
		if isRefusal(err) || (!apierrors.IsConflict(err) && !apierrors.IsAlreadyExists(err)) {
			return err
		}
	}
}

func (c *Client) writeLease(ctx context.Context, object *coordinationv1.Lease) error {
	leases := c.kube.CoordinationV1().Leases(c.target.Namespace)
	if object.ResourceVersion == "" {
		return c.call(ctx, "create", kindLease, func(ctx context.Context) error {
			_, err := leases.Create(ctx, object, metav1.CreateOptions{})
			return err
		})
	}
	// The object carries its UID, without which an update would bring a deleted Lease back.
	return c.call(ctx, "update", kindLease, func(ctx context.Context) error {
		_, err := leases.Update(ctx, object, metav1.UpdateOptions{})
		return err
	})
}

func (c *Client) deleteLease(ctx context.Context) error {
	object, err := c.readLease(ctx)
	if err != nil || object == nil || object.Labels[labelClusterUID] != c.target.ClusterUID {
		return err
	}
	// ctx may be a Hold's, which this very request ends.
	return ignoreAbsent(c.call(context.WithoutCancel(ctx), "delete", kindLease, func(ctx context.Context) error {
		return c.kube.CoordinationV1().Leases(object.Namespace).Delete(ctx, object.Name, only(object.UID))
	}))
}
