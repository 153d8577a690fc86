package verify

import (
	"context"
	"crypto/tls"
	"errors"
	"math"
	"net/netip"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	kubetesting "k8s.io/client-go/testing"
)

func TestVIP(t *testing.T) {
	for name, c := range map[string]struct {
		holders []string
		probe   error
		state   State
		says    string
	}{
		"healthy":     {[]string{"demo-cp-1"}, nil, Passed, "demo-cp-1 alone"},
		"unclaimed":   {nil, errors.New("no route to host"), Failed, "no control plane"},
		"split":       {[]string{"demo-cp-0", "demo-cp-2"}, nil, Failed, "2 nodes hold"},
		"stranger":    {[]string{"demo-cp-0"}, &tls.CertificateVerificationError{Err: errors.New("unknown")}, Failed, "another machine"},
		"unreachable": {[]string{"demo-cp-0"}, errors.New("i/o timeout"), Failed, "does not answer there"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r, _ := newRun(t)
				r.putVIP(c.holders...)
				r.probe = func(context.Context, netip.Addr) error { return c.probe }
				expect(t, r.do(t.Context(), check{"vip", r.checkVIP}), c.state, c.says)
			})
		})
	}
}

// failOver has each deletion of a kube-vip pod leave the VIP unheld for three seconds, and then give it to the
// next of the winners. A probe that is sent meanwhile hangs, as one to a vanished address does.
func failOver(t *testing.T, unready string, winners ...string) (r *run, result Result, deleted int) {
	r, client := newRun(t)
	if unready != "" {
		delete(r.kubernetes.Load().Nodes, unready)
	}
	var unheld atomic.Bool
	r.probe = func(ctx context.Context, address netip.Addr) error {
		if address == r.spec.Network.VIP && unheld.Load() {
			sleep(ctx, 4*time.Second)
			return errors.New("i/o timeout")
		}
		return nil
	}
	client.PrependReactor("delete", "pods", func(action kubetesting.Action) (bool, runtime.Object, error) {
		winner := winners[min(deleted, len(winners)-1)]
		deleted++
		unheld.Store(true)
		r.putVIP()
		time.AfterFunc(3*time.Second, func() {
			k := *r.kubernetes.Load()
			k.Pods = slices.Clone(k.Pods)
			for i, pod := range k.Pods {
				if pod.Name == action.(kubetesting.DeleteAction).GetName() {
					k.Pods[i].Name += "-new"
				}
			}
			r.kubernetes.Store(&k)
			if winner != "" {
				r.putVIP(winner)
				unheld.Store(false)
			}
		})
		return true, nil, nil
	})
	result = r.do(t.Context(), check{"failover", r.checkFailover})
	return r, result, deleted
}

func TestFailover(t *testing.T) {
	for name, c := range map[string]struct {
		unready string
		winners []string
		state   State
		says    string
		deleted int
	}{
		"it moves":                 {"", []string{"demo-cp-2"}, Passed, "from demo-cp-0 to demo-cp-2", 1},
		"it comes back once":       {"", []string{"demo-cp-0", "demo-cp-1"}, Passed, "from demo-cp-0 to demo-cp-1", 2},
		"it always comes back":     {"", []string{"demo-cp-0"}, Failed, "no other control plane", failoverTries},
		"nobody takes it":          {"", []string{""}, Failed, "no control plane is seen to hold", 1},
		"a control plane is ill":   {"demo-cp-1", nil, Failed, "refused", 0},
		"an ill worker is no harm": {"demo-worker-1", []string{"demo-cp-1"}, Passed, "moved", 1},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r, result, deleted := failOver(t, c.unready, c.winners...)
				expect(t, result, c.state, c.says)
				if deleted != c.deleted {
					t.Errorf("deleted %d pods, want %d", deleted, c.deleted)
				}
				if (r.moved != nil) != (c.state == Passed) || r.moved != nil && math.Abs(r.moved.GapSeconds-3.1) > 0.11 {
					t.Errorf("moved = %+v, want a gap of 3 s and at most two probes, and only after a move", r.moved)
				}
			})
		})
	}
}
