package harvester

import (
	"context"
	"errors"
	"fmt"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	// leaseDuration is how long others wait for a silent holder. The holder itself stops after
	// renewDeadline, which leaves time for its last requests to end.
	leaseDuration = 20 * time.Second
	renewDeadline = 15 * time.Second
	renewInterval = 2 * time.Second
	// attemptTimeout lets a request whose reply is lost be made again before renewDeadline.
	attemptTimeout = 5 * time.Second
)

// ErrReleased is the cause of a Hold's context after Release or Transfer.
var ErrReleased = errors.New("the Lease was given up")

// Hold is the right to act on the cluster, for as long as its context lasts.
type Hold struct {
	client *Client
	token  string
	epoch  int64

	ctx context.Context
	end context.CancelCauseFunc
	// stopRenewing ends the renewals but not ctx; stopped is closed once they have ended.
	stopRenewing context.CancelFunc
	stopped      chan struct{}
}

func startHold(ctx context.Context, c *Client, won bid) *Hold {
	h := &Hold{client: c, token: won.token, epoch: won.epoch, stopped: make(chan struct{})}
	h.ctx, h.end = context.WithCancelCause(ctx)
	renewing, stop := context.WithCancel(h.ctx)
	h.stopRenewing = stop
	go func() {
		defer close(h.stopped)
		if err := h.keep(renewing, won.wonAt); renewing.Err() == nil {
			h.end(err)
		}
	}()
	return h
}

// Context ends with the context that the Hold was taken in, after Release or Transfer, and before the
// Lease could expire. Its cause wraps a *HeldError when the Lease changed hands; when renewals failed,
// FailureOf gives the reason.
func (h *Hold) Context() context.Context { return h.ctx }

// Epoch is the Lease's epoch during this Hold.
func (h *Hold) Epoch() int64 { return h.epoch }

// keep renews until it cannot. The deadline runs from before the last good write was sent, so it falls
// earlier than any rival's.
func (h *Hold) keep(ctx context.Context, renewedAt time.Time) error {
	last := context.DeadlineExceeded
	for {
		deadline := renewedAt.Add(renewDeadline)
		if err := sleep(ctx, min(renewInterval, time.Until(deadline))); err != nil {
			return err
		}
		started := time.Now()
		if !started.Before(deadline) {
			return fmt.Errorf("renew Lease %s for %s: %w", h.client.target.leaseName(), renewDeadline, last)
		}
		attempt, cancel := context.WithTimeout(ctx, min(attemptTimeout, deadline.Sub(started)))
		err := h.client.swapLease(attempt, h.renew)
		cancel()
		switch {
		case err == nil:
			renewedAt, last = started, context.DeadlineExceeded
		case isHeld(err):
			return fmt.Errorf("lost Lease %s: %w", h.client.target.leaseName(), err)
		default:
			last = err
		}
	}
}

func (h *Hold) renew(object *coordinationv1.Lease) (*coordinationv1.Lease, error) {
	if !h.mayAct(object) {
		return nil, h.client.target.held(object)
	}
	object.Spec.RenewTime = new(metav1.NowMicro())
	return object, nil
}

func (h *Hold) isHolder(object *coordinationv1.Lease) bool {
	return object != nil && object.Annotations[annotationHold] == h.token
}

func (h *Hold) mayAct(object *coordinationv1.Lease) bool {
	return h.isHolder(object) && describeLease(object).Epoch == h.epoch
}

func isHeld(err error) bool {
	_, ok := errors.AsType[*HeldError](err)
	return ok
}

// Release ends the Hold and clears the holder, so that the next one need not wait. Call it once all
// actions have stopped, however the Hold ended. It still tries, briefly, when ctx has ended.
func (h *Hold) Release(ctx context.Context) error {
	h.end(ErrReleased)
	<-h.stopped
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), attemptTimeout)
	defer cancel()
	err := h.client.swapLease(ctx, func(object *coordinationv1.Lease) (*coordinationv1.Lease, error) {
		if !h.isHolder(object) {
			return nil, nil
		}
		clearHolder(object)
		return object, nil
	})
	if err != nil {
		return fmt.Errorf("release Lease %s: %w", h.client.target.leaseName(), err)
	}
	return nil
}

// Transfer makes another side the owner, adds one to the epoch and clears the holder. The Hold ends
// whatever the outcome. When a reply is lost Transfer goes on for some 15 seconds, even if ctx has ended
// with the Hold, to learn what happened. After an error it can be called again, and never acts twice.
func (h *Hold) Transfer(ctx context.Context, to Owner) error {
	if h.ctx.Err() == nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	h.stopRenewing()
	<-h.stopped
	err := h.transfer(ctx, to)
	// The write may have landed, so acting stops before the answer is known.
	h.end(ErrReleased)
	deadline := time.Now().Add(renewDeadline)
	for err != nil && !isHeld(err) && !isPermanent(err) && time.Now().Before(deadline) {
		time.Sleep(pollInterval)
		err = h.transfer(context.WithoutCancel(ctx), to)
	}
	if err != nil {
		return fmt.Errorf("transfer Lease %s to the %s: %w", h.client.target.leaseName(), to, err)
	}
	return nil
}

func (h *Hold) transfer(ctx context.Context, to Owner) error {
	ctx, cancel := context.WithTimeout(ctx, attemptTimeout)
	defer cancel()
	return h.client.swapLease(ctx, func(object *coordinationv1.Lease) (*coordinationv1.Lease, error) {
		if h.mayAct(object) {
			changeOwner(object, to)
			clearHolder(object)
			return object, nil
		}
		held := h.client.target.held(object)
		if !held.Foreign && held.Lease.Owner == to && held.Lease.Epoch == h.epoch+1 {
			return nil, nil
		}
		return nil, held
	})
}
