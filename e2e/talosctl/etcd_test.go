//go:build e2e

package talosctl

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/furrow-dev/furrow/e2e/internal/labtest"
)

const (
	vip      = "10.40.0.50"
	vipPatch = "{apiVersion: v1alpha1, kind: Layer2VIPConfig, name: " + vip + ", link: enp1s0}"
)

// join makes a VM a control plane, and returns once it votes.
func (c *cluster) join(vm, hostname string) *node {
	c.t.Helper()
	n := c.create(vm)
	n.configure(hostname, vipPatch)
	n.AwaitEvent(patience, "etcd-member-joined", vm)
	n.AwaitEvent(patience, "api-server-ready", vm)
	return n
}

func startShared(t *testing.T) *node {
	c := newCluster(t)
	c.generate(vip, "1.34.3")
	n := c.create("vm1")
	n.configure("one", vipPatch)
	n.bootstrap()
	return n
}

// members returns the IDs of etcd's members, by name.
func (n *node) members(want int) map[string]string {
	n.t.Helper()
	ids, table := map[string]string{}, n.output(n.talosctl("etcd", "members"))
	rows := strings.Split(table, "\n")[1:]
	for _, row := range rows {
		fields := strings.Fields(row)
		ids[fields[2]] = fields[1]
	}
	if len(rows) != want || strings.Contains(table, vip+":") {
		n.t.Fatalf("want %d members, none at the VIP:\n%s", want, table)
	}
	return ids
}

func (n *node) awaitEtcdHealth(healthy bool) {
	n.t.Helper()
	n.await(n.talosctl("get", "service", "etcd", "-o", "yaml"), fmt.Sprint("healthy: ", healthy))
}

func TestEtcdMembership(t *testing.T) {
	one := startShared(t)
	one.AwaitEvent(patience, "vip-acquired", "vm1")
	two := one.join("vm2", "two")
	one.step("two members")
	one.refused(one.upgrade(guideInstaller+":v1.12.2", "--preserve"), "etcd member count(2) is insufficient")
	three := one.join("vm3", "three")
	ids := one.members(3)

	one.step("the lead and the VIP move")
	one.do(one.talosctl("etcd", "forfeit-leadership"))
	if status := one.output(one.talosctl("etcd", "status")); strings.Count(status, ids["one"]) != 1 {
		t.Errorf("one should be listed as the member, and not as the leader:\n%s", status)
	}
	one.await(one.talosctl("get", "staticpodstatus"), "kube-apiserver-one")
	two.awaitNext("vip-acquired", func() { one.do(one.talosctl("service", "kubelet", "restart")) })
	one.await(one.kubectl("get", "node", "two", "-o", "wide"), two.address)

	one.step("the VIP's holder dies")
	three.awaitNext("vip-acquired", func() {
		one.AddFault("power-off=vm2")
		one.refused(one.upgrade(guideInstaller+":v1.12.2"), ids["two"]+" is not healthy")
	})
	one.await(one.kubectl("get", "--raw", "/readyz"))

	one.step("a new node under the dead one's name")
	again := one.join("vm4", "two")
	replaced := one.members(3)["two"]
	if replaced == ids["two"] {
		t.Errorf("the new node has the old member's ID %s", replaced)
	}
	one.refused(one.talosctl("etcd", "remove-member", ids["two"]), "NotFound")

	one.step("health follows quorum")
	one.AddFault("etcd-peer-port-blocked=vm1")
	one.awaitEtcdHealth(false)
	three.awaitEtcdHealth(true)
	one.ClearFault("etcd-peer-port-blocked")
	one.awaitEtcdHealth(true)

	one.step("one leaves, and one is removed")
	one.do(one.talosctl("etcd", "leave"))
	labtest.Eventually(t, patience, func() error {
		if pods := one.output(one.talosctl("get", "staticpods")); strings.Contains(pods, "kube-apiserver") {
			return fmt.Errorf("the API server outlives etcd:\n%s", pods)
		}
		return nil
	})
	three.members(2)
	// The request may go to the member that it removes, and then fails although it has taken effect.
	remove := three.talosctl("etcd", "remove-member", replaced)
	labtest.Eventually(t, patience, func() error { return three.check(remove, false, "NotFound") })
	again.AwaitEvent(patience, "service-exited", "vm4")
	three.members(1)
}

func TestEtcdRecovery(t *testing.T) {
	old := startShared(t)
	old.do(old.kubectl("create", "configmap", "before"))
	old.do(old.talosctl("etcd", "snapshot", old.file("snapshot")))
	old.do(old.kubectl("create", "configmap", "after"))
	old.AddFault("power-off=vm1")

	old.step("recovery on a fresh node")
	fresh := old.create("vm2")
	fresh.configure("two", vipPatch)
	fresh.bootstrap("--recover-from", old.file("snapshot"))
	maps := strings.Fields(fresh.output(fresh.kubectl("get", "configmaps", "-o", "name")))
	if !slices.Contains(maps, "configmap/before") || slices.Contains(maps, "configmap/after") {
		t.Errorf("want only what was there at the snapshot, got %v", maps)
	}
	fresh.join("vm3", "three").members(2)
}
