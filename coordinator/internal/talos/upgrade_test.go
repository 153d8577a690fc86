package talos

import (
	"testing"
	"time"
)

func TestAControlPlaneIsUpgradedOnlyOnceItReachesEtcd(t *testing.T) {
	c := open(t, haSpec())
	n := newNode(t, c)
	n.serveAs(c)
	upgrades := func(want int) {
		t.Helper()
		n.locked(func() { equal(t, "upgrades sent", len(n.acted), want) })
	}

	n.knowsNoPeers.Store(true)
	hasty := *c
	hasty.timing.poll = 50 * time.Millisecond
	wantError(t, hasty.Upgrade(t.Context(), target(), "installer"), "does not reach the cluster's etcd", false)
	upgrades(0)

	worker := target()
	worker.ControlPlane = false
	if err := c.Upgrade(t.Context(), worker, "installer"); err != nil {
		t.Fatalf("a worker needs no etcd: %v", err)
	}
	upgrades(1)

	n.knowsNoPeers.Store(false)
	if err := c.Upgrade(t.Context(), target(), "installer"); err != nil {
		t.Fatal(err)
	}
	upgrades(2)
}
