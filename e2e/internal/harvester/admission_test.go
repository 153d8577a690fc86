package harvester

import (
	"strings"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
)

func testRefusals(f fixture) {
	const mac = `model: virtio, macAddress: "02:5a:11:22:33:44"`
	f.create("first", "model: virtio", mac)
	for _, test := range []struct {
		old, new string
		code     int
		fragment string
	}{
		{"default/vlan40-workloads", "default/vlan41", 500, `"vlan41" not found`},
		{"default/vlan40-workloads", "a/b/c", 500, "invalid network name"},
		{`[{"metadata"`, `{"metadata"`, 422, "volumeClaimTemplates annota"},
		{`"name":"vm-data"`, `"name":""`, 422, "volumeClaimTemplates annota"},
		{"claimName: vm-data", "claimName: first-data", 422, "already used by"},
		{", memory: 8Gi", "", 422, "either memory.guest or resources.limits.memory"},
		{"  annotations:", "  annotations:\n    harvesterhci.io/reservedMemory: 8Gi", 500, "reservedMemory"},
		{"memory: 8Gi", "memory: 8Mi", 500, "under the minimum requirement"},
		{"      domain:", "      terminationGracePeriodSeconds: -1\n      domain:", 422, "can't be negative"},
		{"model: virtio", mac, 500, "duplicate mac address present"},
		{"  annotations:", "  labels: {harvesterhci.io/maintain-mode-strategy: Odd}\n  annotations:", 422, "invalid maintenance mode strategy"},
		{"RerunOnFailure", "Nonsense", 422, "Invalid RunStrategy"},
		{"        devices:", "        firmware: {bootloader: {efi: {}}}\n        devices:", 422, "requires SMM"},
		{"{name: data0, serial", "{name: other, serial", 422, "'other' not found"},
		{"{name: nic0, model", "{name: nic1, model", 422, "'nic1' not found"},
		{"bootOrder: 1", "bootOrder: 0", 422, "boot order > 0"},
		{"bus: virtio", "bus: ide", 422, "IDE bus"},
		{"serial: root", "serial: a/b", 422, "serial must be made up of"},
		{"cores: 4", "coers: 4", 400, "unknown field"},
	} {
		_, err := f.post("vm", true, test.old, test.new)
		f.wantRefusal(err, test.code, test.fragment)
	}

	// What Harvester leaves to the client's own preflight.
	_, err := f.post("vm", true, "image-5rs6d", "image-gone", "harvester-longhorn", "no-such-class", "memory: 8Gi", "memory: 900Gi")
	f.must(err)

	vm := f.awaitStatus("first", "Running")
	editTemplates := func(from, to string) error {
		edited := strings.Replace(vm.Annotations[claimTemplatesKey], from, to, 1)
		return f.user.vms.patch(f.Context(), vm, "", fields{"metadata": fields{"annotations": fields{claimTemplatesKey: edited}}})
	}
	f.wantRefusal(editTemplates("50Gi", "40Gi"), 422, "can't be less than previous value")
	f.wantRefusal(editTemplates("harvester-longhorn", "other"), 500, "cannot be changed")
	claim := &corev1.PersistentVolumeClaim{ObjectMeta: named(guideNamespace, "first-data")}
	f.wantRefusal(f.user.claims.delete(f.Context(), claim), 409, "currently attached to VM")
	f.wantRefusal(f.user.images.delete(f.Context(), f.guideImage()), 422, "being used by volume")

	f.setFaults("storage-quota=150Gi")
	_, err = f.post("vm", true)
	f.wantRefusal(err, 500, "storage insufficient resources due to resource quota")
}

func testMutations(f fixture) {
	vm, err := f.post("vm", true)
	f.must(err)
	spec := vm.Spec.Template.Spec
	term := spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms[0]
	got := []any{
		spec.Domain.Resources.Requests.Cpu().String(), spec.Domain.Resources.Requests.Memory().String(), spec.Domain.Memory.Guest.String(),
		*spec.TerminationGracePeriodSeconds, spec.Domain.CPU.Sockets, term.MatchExpressions[0].Key,
		len(spec.Domain.Firmware.UUID), len(spec.Domain.Devices.Interfaces[0].MacAddress),
	}
	want := []any{"400m", "5461Mi", "8Gi", int64(120), uint32(1), "network.harvesterhci.io/vmnet", 36, 17}
	if diff := cmp.Diff(want, got); diff != "" {
		f.Errorf("the stored VM (-want +got):\n%s", diff)
	}
}
