package world

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/furrow-dev/furrow/coordinator/internal/snapshot"
	"github.com/furrow-dev/furrow/harvester"
)

const releaseTimeout = 3 * time.Second

// leaseKeeper shares one hold on Harvester's Lease among the actions that write.
type leaseKeeper struct {
	client   *harvester.Client
	side     harvester.Owner
	identity string
	board    *snapshot.Board
	// held spares the loop the mutex, which is held across requests.
	held atomic.Bool

	mu    sync.Mutex
	hold  *harvester.Hold
	users int
}

func newLeaseKeeper(client *harvester.Client, config Config) *leaseKeeper {
	return &leaseKeeper{client: client, side: config.Side, identity: config.Identity, board: config.Board}
}

// while runs write with a context that ends when the hold does.
func (k *leaseKeeper) while(ctx context.Context, write func(context.Context, *harvester.Hold) error) error {
	hold, err := k.acquire(ctx)
	if err != nil {
		return err
	}
	defer func() {
		k.mu.Lock()
		defer k.mu.Unlock()
		k.users--
	}()

	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(hold.Context(), cancel)()
	err = write(ctx, hold)
	if cause := context.Cause(hold.Context()); err != nil && cause != nil && !errors.Is(cause, harvester.ErrReleased) {
		return errors.New("stopped for want of the Lease: " + cause.Error())
	}
	return err
}

func (k *leaseKeeper) acquire(ctx context.Context) (*harvester.Hold, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.hold == nil || k.hold.Context().Err() != nil {
		k.noteTwin()
		// The hold outlives the action that takes it, but the wait for it does not.
		holding, cancel := context.WithCancel(context.WithoutCancel(ctx))
		detach := context.AfterFunc(ctx, cancel)
		hold, err := k.client.Hold(holding, k.side, k.identity)
		detach()
		k.noteRefusal(err)
		if err != nil {
			cancel()
			// Whatever keeps the Lease from us, the action itself was not refused, and may be tried again.
			return nil, errors.New("take the Lease: " + err.Error())
		}
		context.AfterFunc(hold.Context(), cancel)
		k.hold = hold
	}
	k.users++
	k.held.Store(true)
	return k.hold, nil
}

// noteTwin changes the identity when another process has taken the Lease under the same one, as from a
// cloned disk. Otherwise each would take it straight back, and both would act.
func (k *leaseKeeper) noteTwin() {
	if k.hold == nil {
		return
	}
	if held, ok := errors.AsType[*harvester.HeldError](context.Cause(k.hold.Context())); ok && held.Lease.Holder == k.identity {
		k.identity += " (displaced)"
	}
	k.hold = nil
}

func (k *leaseKeeper) noteRefusal(err error) {
	var refusedBy *harvester.Lease
	if held := new(harvester.HeldError); errors.As(err, &held) {
		refusedBy = &held.Lease
	}
	k.board.Update(func(s *snapshot.Snapshot) {
		s.Local.RefusedBy, s.Local.WriteFailure = refusedBy, harvester.FailureOf(err)
	})
}

// shouldRelease is true once for each spell of holding.
func (k *leaseKeeper) shouldRelease() bool { return k.held.Swap(false) }

func (k *leaseKeeper) release() {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.hold == nil {
		return
	}
	if k.users > 0 {
		k.held.Store(true)
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), releaseTimeout)
	defer cancel()
	_ = k.hold.Release(ctx) // a Lease that is not released expires
	k.hold = nil
}
