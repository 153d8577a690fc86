package harvester

import (
	"testing"
	"testing/synctest"
)

func TestResizeRefuses(t *testing.T) {
	f := newFake(t)
	c, m := f.client(testTarget()), testMachine("demo-cp-0")
	check(t, c.Create(t.Context(), m))
	uid := c.Check(t.Context(), nil).VMs[m.Name].UID
	check(t, c.Resize(t.Context(), m, uid))
	wantError(t, c.Resize(t.Context(), m, "another"), true, "not this cluster's VM")
	wantError(t, c.Restart(t.Context(), m.Name, "another"), true, "not this cluster's VM")

	m.RootGiB++
	f.refuse["patch virtualmachines"] = fakeStatus{422, "Invalid", "please stop the VM before resizing volumes"}
	wantError(t, c.Resize(t.Context(), m, uid), false, "cannot grow a disk that is in use")
	m.Disks = append(m.Disks, Disk{Serial: "data1", SizeGiB: 1})
	wantError(t, c.Resize(t.Context(), m, uid), true, "no disk data1")
	same(t, []string{"create demo-cp-0"}, f.writes)
}

func TestRemoveIncarnationSparesTheOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFake(t)
		c, successor := f.client(testTarget()), testMachine("demo-cp-1")
		successor.Incarnation = 2
		check(t, c.Create(t.Context(), successor))
		kept := []string{"demo-cp-1-a1b2c3d4-10-root", "demo-cp-1-a1b2c3d4-2-root", "demo-cp-10-a1b2c3d4-1-root"}
		for _, name := range append([]string{"demo-cp-1-a1b2c3d4-1-root", "demo-cp-1-a1b2c3d4-1-data0"}, kept...) {
			f.put(kindClaim, "metadata: {namespace: vms, name: "+name+"}")
		}
		check(t, c.RemoveIncarnation(t.Context(), "demo-cp-1", 1, "long-gone"))
		same(t, kept, f.names(kindClaim))
		same(t, []string{"demo-cp-1"}, f.names(kindVM))
		wantError(t, c.RemoveIncarnation(t.Context(), "demo-cp-1", 2, "long-gone"), true, "the approval names")

		check(t, c.Remove(t.Context(), "demo-cp-10", "long-gone"))
		same(t, kept[:2], f.names(kindClaim))
	})
}
