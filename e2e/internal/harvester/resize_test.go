package harvester

import (
	"fmt"
	"net/netip"
	"path/filepath"
	"strings"

	"github.com/furrow-dev/furrow/e2e/internal/events"
	furrow "github.com/furrow-dev/furrow/harvester"
)

// testClientResizes takes Furrow's client through a change of size, against the webhooks and controllers.
func testClientResizes(f fixture) {
	ctx := f.Context()
	kubeconfig, err := furrow.LoadKubeconfig(filepath.Join(f.dir, "kubeconfig"))
	f.must(err)
	client, err := furrow.Connect(kubeconfig.Data, furrow.Target{
		Cluster: "demo", ClusterUID: "a1b2c3d4", Namespace: guideNamespace, Network: "vlan40-workloads",
	})
	f.must(err)
	client.UseImage(furrow.FactoryImage(guideNamespace, "v1.12.1", "", furrow.NoCloud))
	f.must(client.ImportImage(ctx))
	m := furrow.Machine{
		Name: "demo-cp-0", Pool: "cp", MAC: "02:00:00:00:00:21", CPU: 2, MemoryMiB: 4096, RootGiB: 20,
		Disks: []furrow.Disk{{Serial: "data0", SizeGiB: 5}}, Static: &furrow.StaticAddress{Address: netip.MustParsePrefix("10.40.0.21/24")},
	}
	f.eventually(func() error { return client.Create(ctx, m) })
	await := func(defined, runs bool) (vm furrow.VM) {
		f.Helper()
		f.eventually(func() error {
			if vm = client.Check(ctx, nil).VMs[m.Name]; vm.Defined(m) != defined || vm.Runs(m) != runs {
				return fmt.Errorf("want Defined %t and Runs %t of %+v", defined, runs, vm)
			}
			return nil
		})
		return vm
	}
	uid := await(true, true).UID
	if guest := f.awaitGuest(m.Name).Machine; guest.Image.Platform != "nocloud" || !strings.Contains(guest.CIData["network-config"], "10.40.0.21/24") {
		f.Errorf("the guest is given %+v", guest)
	}

	m.CPU, m.MemoryMiB = 4, 16384
	for fault, want := range map[string]string{
		"no-capacity": "no room", "quota=8Gi": "quota", "right-missing=update/virtualmachines/restart": "virtualmachines/restart",
	} {
		f.setFaults(fault)
		if err := client.Resize(ctx, m, uid); err == nil || !strings.Contains(err.Error(), want) {
			f.Errorf("with %s: got %v, want %q", fault, err, want)
		}
	}
	await(false, false)
	// The quota holds the new size only once the old instance is gone.
	f.setFaults("quota=18Gi")
	for _, change := range []func(){func() {}, func() { m.RootGiB, m.Disks[0].SizeGiB = 30, 8 }, func() { m.MemoryMiB = 2048 }} {
		change()
		f.eventually(func() error { return client.Resize(ctx, m, uid) })
		await(true, false)
		f.eventually(func() error { return client.Restart(ctx, m.Name, uid) })
		f.must(client.Restart(ctx, m.Name, uid))
		await(true, true)
		f.must(client.Restart(ctx, m.Name, uid))
	}
	if guest := f.awaitGuest(m.Name).Machine; guest.CPUs != 4 || guest.MemoryBytes != 2*gib || guest.Disks[0].SizeBytes != 30*gib || guest.Disks[1].SizeBytes != 8*gib {
		f.Errorf("the guest is given %+v", guest)
	}
	logged, err := events.Read(f.dir)
	f.must(err)
	var presses int
	for _, e := range logged {
		if e.Name == "vm-power-button" && e.Subject == m.Name {
			presses++
		}
	}
	if presses != 3 {
		f.Errorf("three changes took %d restarts", presses)
	}
}
