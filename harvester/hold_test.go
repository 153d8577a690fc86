package harvester

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

func leaseTest(t *testing.T, test func(*testing.T, *fakeAPI, *Client, *Hold)) {
	synctest.Test(t, func(t *testing.T) {
		f := newFake(t)
		c := f.client(testTarget())
		test(t, f, c, must(c.Hold(t.Context(), OwnerWorkstation, "first")))
	})
}

func wantHeld(t *testing.T, err error) *HeldError {
	t.Helper()
	held, ok := errors.AsType[*HeldError](err)
	if !ok {
		t.Fatalf("got error %v, want a HeldError", err)
	}
	return held
}

func wantLease(t *testing.T, c *Client, owner Owner, epoch int64, holder string) {
	t.Helper()
	got := must(c.Lease(t.Context()))
	same(t, Lease{true, c.target.ClusterUID, owner, epoch, holder, got.RenewedAt}, got)
}

func TestHoldRefusesOthersUntilReleased(t *testing.T) {
	leaseTest(t, func(t *testing.T, f *fakeAPI, c *Client, first *Hold) {
		time.Sleep(time.Minute)
		_, err := c.Hold(t.Context(), OwnerWorkstation, "second")
		same(t, "first", wantHeld(t, err).Lease.Holder)
		_, err = c.Seize(t.Context(), "second")
		same(t, "first", wantHeld(t, err).Lease.Holder)
		check(t, first.Context().Err())
		check(t, first.Release(t.Context()))

		_, err = c.Hold(t.Context(), OwnerCluster, "pod")
		same(t, OwnerWorkstation, wantHeld(t, err).Lease.Owner)
		namesake := testTarget()
		namesake.ClusterUID = "other"
		_, err = f.client(namesake).Seize(t.Context(), "second")
		same(t, true, wantHeld(t, err).Foreign)

		started := time.Now()
		must(c.Hold(t.Context(), OwnerWorkstation, "second"))
		same(t, 0, time.Since(started))
	})
}

func TestOnlyTheWorkstationCreatesTheLease(t *testing.T) {
	_, err := newFake(t).client(testTarget()).Hold(t.Context(), OwnerCluster, "pod")
	same(t, false, wantHeld(t, err).Lease.Exists)
}

func TestTheSameIdentityReplacesAHolder(t *testing.T) {
	leaseTest(t, func(t *testing.T, _ *fakeAPI, c *Client, first *Hold) {
		again := must(c.Hold(t.Context(), OwnerWorkstation, "first"))
		time.Sleep(renewInterval + time.Second)
		_ = wantHeld(t, context.Cause(first.Context()))
		check(t, first.Release(t.Context()))
		check(t, again.Context().Err())
		wantLease(t, c, OwnerWorkstation, 1, "first")
	})
}

func TestASilentHolderIsWaitedOutWhateverItsClock(t *testing.T) {
	for _, renewed := range []string{"1990", "2090"} {
		leaseTest(t, func(t *testing.T, f *fakeAPI, c *Client, first *Hold) {
			first.end(errors.New("killed"))
			f.edit(kindLease, "furrow-demo", func(o *object) {
				o.Object["spec"].(map[string]any)["renewTime"] = renewed + "-01-01T00:00:00.000000Z"
			})
			started := time.Now()
			must(c.Hold(t.Context(), OwnerWorkstation, "second"))
			same(t, leaseDuration, time.Since(started))
		})
	}
}

func TestHoldOutlastsAShortOutageAndEndsInALongOne(t *testing.T) {
	leaseTest(t, func(t *testing.T, f *fakeAPI, _ *Client, hold *Hold) {
		f.setDown(true)
		time.Sleep(9 * time.Second)
		f.setDown(false)
		time.Sleep(22 * time.Second)
		check(t, hold.Context().Err())
		f.setDown(true)
		started := time.Now()
		<-hold.Context().Done()
		if waited := time.Since(started); waited > renewDeadline {
			t.Errorf("the Hold lasted %s without a renewal", waited)
		}
		same(t, FailureRefused, FailureOf(context.Cause(hold.Context())).Kind)
	})
}

func TestTransferActsOnceThoughItsReplyIsLost(t *testing.T) {
	leaseTest(t, func(t *testing.T, f *fakeAPI, c *Client, hold *Hold) {
		f.locked(func() { f.loseReply["update leases"] = 1 })
		check(t, hold.Transfer(hold.Context(), OwnerCluster))
		same(t, true, errors.Is(context.Cause(hold.Context()), ErrReleased))
		wantLease(t, c, OwnerCluster, 2, "")
		must(c.Hold(t.Context(), OwnerCluster, "pod"))
		check(t, hold.Transfer(t.Context(), OwnerCluster))
		check(t, hold.Release(t.Context()))
		wantLease(t, c, OwnerCluster, 2, "pod")
	})
}

func TestSeizeWaitsUntilTheClusterHasStopped(t *testing.T) {
	for _, letsGo := range []bool{true, false} {
		leaseTest(t, func(t *testing.T, _ *fakeAPI, c *Client, hold *Hold) {
			check(t, hold.Transfer(t.Context(), OwnerCluster))
			pod := must(c.Hold(t.Context(), OwnerCluster, "pod"))
			if letsGo {
				context.AfterFunc(pod.Context(), func() { _ = pod.Release(pod.Context()) })
			}
			started := time.Now()
			must(c.Seize(t.Context(), "first"))
			same(t, letsGo, time.Since(started) < leaseDuration)
			_ = wantHeld(t, context.Cause(pod.Context()))
			wantLease(t, c, OwnerWorkstation, 3, "first")
		})
	}
}
