package harvester

import (
	"fmt"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// observeTest passes a function that returns the state two seconds from now.
func observeTest(t *testing.T, test func(*testing.T, *fakeAPI, *Client, func() State)) {
	synctest.Test(t, func(t *testing.T) {
		f := newFake(t)
		c := f.client(testTarget())
		check(t, c.Create(t.Context(), testMachine("demo-cp-0")))
		var latest atomic.Pointer[State]
		go c.Observe(t.Context(), func(s State) { latest.Store(&s) })
		test(t, f, c, func() State {
			time.Sleep(2 * time.Second)
			synctest.Wait()
			return *latest.Load()
		})
	})
}

func TestObserveKeepsObjectsThroughAnOutage(t *testing.T) {
	observeTest(t, func(t *testing.T, f *fakeAPI, _ *Client, state func() State) {
		f.put(kindVM, `metadata: {namespace: vms, name: unrelated}`)
		first := state()
		same(t, []any{true, 1, true, true, true}, []any{first.Synced, len(first.VMs), first.VMs["demo-cp-0"].Ours, first.Image.Imported, first.Network.Found})

		f.setDown(true)
		since := time.Now()
		f.locked(func() { f.remove(fakeKey{string(kindVM), "vms", "demo-cp-0"}) })
		time.Sleep(time.Minute)
		s := state()
		same(t, []any{false, 1, FailureRefused, since}, []any{s.Synced, len(s.VMs), s.Failure.Kind, s.Failure.Since})

		f.setDown(false)
		s = state()
		same(t, []any{true, 0, true, 1}, []any{s.Synced, len(s.VMs), s.Failure == nil, len(first.VMs)})

		f.expireWatches()
		f.put(kindClaim, `metadata: {namespace: vms, name: demo-cp-0-a1b2c3d4-1-root}`)
		s = state()
		same(t, []any{true, true}, []any{s.Synced, s.Claims["demo-cp-0-a1b2c3d4-1-root"].Ours})
	})
}

func TestObserveNamesAMissingRightAndARejectedToken(t *testing.T) {
	observeTest(t, func(t *testing.T, f *fakeAPI, c *Client, state func() State) {
		state()
		f.locked(func() { f.refuse["watch virtualmachineinstances"] = fakeStatus{403, "Forbidden", "no"} })
		f.expireWatches()
		s := state()
		same(t, []any{false, FailureRightMissing, "watch", "virtualmachineinstances.kubevirt.io"},
			[]any{s.Synced, s.Failure.Kind, s.Failure.Verb, s.Failure.Resource})

		f.locked(func() { f.refuse = map[string]fakeStatus{"list events": {403, "Forbidden", "no"}} })
		f.expireWatches()
		s = state()
		same(t, true, s.Synced && s.Failure == nil)

		f.locked(func() { f.refuse["list leases"] = fakeStatus{401, "Unauthorized", "expired"} })
		_, err := c.Lease(t.Context())
		wantError(t, err, false, "expired")
		same(t, FailureTokenRejected, state().Failure.Kind)
	})
}

func TestObserveDescribesAVM(t *testing.T) {
	observeTest(t, func(t *testing.T, f *fakeAPI, _ *Client, state func() State) {
		f.edit(kindVM, "demo-cp-0", func(o *object) {
			o.Object["status"] = map[string]any{"conditions": []any{
				map[string]any{"type": "PodScheduled", "status": "False", "reason": "Unschedulable"},
				map[string]any{"type": "Synchronized", "status": "False", "reason": "FailedPvcNotFound"},
			}}
		})
		for i, about := range []string{"Pod, name: virt-launcher-demo-cp-0-x7k2p", "Pod, name: virt-launcher-demo-cp-0-b-x7k2p",
			"PersistentVolumeClaim, name: demo-cp-0-a1b2c3d4-1-root"} {
			f.put(kindEvent, fmt.Sprintf(`{metadata: {namespace: vms, name: e%[1]d}, reason: r%[1]d, lastTimestamp: "2000-01-01T00:00:0%[1]dZ", involvedObject: {kind: %s}}`, i, about))
		}
		vm := state().VMs["demo-cp-0"]
		same(t, []any{"FailedPvcNotFound", 2, "r2", "r0"}, []any{vm.Reason, len(vm.Events), vm.Events[0].Reason, vm.Events[1].Reason})

		f.put(kindVMI, `
metadata: {namespace: vms, name: demo-cp-0}
status:
  phase: Running
  nodeName: host-1
  conditions: [{type: AgentConnected, status: "True"}]
  interfaces:
  - {mac: "02:5a:11:22:33:44", ipAddresses: [192.0.2.99]}
  - {name: nic0, mac: "02:5a:11:22:33:44", ipAddress: 192.0.2.1, ipAddresses: [192.0.2.1, 192.0.2.7, "fe80::1"]}`)
		vm = state().VMs["demo-cp-0"]
		same(t, []any{true, true, "host-1", 1}, []any{vm.Running, vm.GuestAgent, vm.Host, vm.Incarnation})
		same(t, "[192.0.2.1 192.0.2.7 fe80::1]", fmt.Sprint(vm.Addresses))
		same(t, "", vm.Reason)
	})
}
