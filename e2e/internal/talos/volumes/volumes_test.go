//go:build linux

package volumes

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	machineapi "github.com/siderolabs/talos/pkg/machinery/api/machine"
	"github.com/siderolabs/talos/pkg/machinery/config/configloader"
	"github.com/siderolabs/talos/pkg/machinery/config/container"
	"github.com/siderolabs/talos/pkg/machinery/config/types/v1alpha1"

	"github.com/furrow-dev/furrow/e2e/internal/machine"
	"github.com/furrow-dev/furrow/e2e/internal/talos/system"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newSystem(t *testing.T) *system.System {
	root := t.TempDir()
	for _, dir := range []string{system.LabDir, system.DisksDir + "/vda", system.DisksDir + "/vdb", system.DisksDir + "/vdc"} {
		if err := os.MkdirAll(root+dir, 0o755); err != nil {
			t.Fatal(err)
		}
	}
	return must(system.New(t.Context(), machine.Machine{Disks: []machine.Disk{
		{Device: "vda", SizeBytes: 50 << 30}, {Device: "vdb", Serial: "small", SizeBytes: 10 << 30}, {Device: "vdc", Serial: "large", SizeBytes: 90 << 30},
	}}, root))
}

func TestPlace(t *testing.T) {
	for _, tc := range []struct{ kind, selector, sizes, want string }{
		{"partition", `disk.serial == "large"`, "maxSize: 1GiB", "/dev/vdc1 1024 MiB"},
		{"partition", `!system_disk`, "minSize: 20GiB", "/dev/vdc1 92158 MiB"},
		{"partition", `disk.serial == "small"`, "minSize: 20GiB", "1 have not enough space"},
		{"partition", `disk.serial == "absent"`, "minSize: 1GiB", "no disks matched selector for volume"},
		{"disk", `disk.dev_path == "/dev/vdb"`, "", "/dev/vdb 10240 MiB"},
		{"disk", `!system_disk`, "", "multiple disks matched selector"},
		{"disk", `system_disk`, "", "1 have wrong format"},
	} {
		cfg := must(configloader.NewFromBytes(fmt.Appendf(nil,
			"apiVersion: v1alpha1\nkind: UserVolumeConfig\nname: data\nvolumeType: %s\nprovisioning: {diskSelector: {match: '%s'}, %s}", tc.kind, tc.selector, tc.sizes)))
		d, p, err := place("u-data", cfg.UserVolumeConfigs()[0], must(Open(newSystem(t))).disks)
		got := fmt.Sprint(err)
		if err == nil {
			got = fmt.Sprintf("%s %d MiB", d.pathOf(p), p.Size/mebibyte)
		}
		if !strings.Contains(got, tc.want) {
			t.Errorf("%s on %s: got %q, want %q", tc.kind, tc.selector, got, tc.want)
		}
	}
}

func TestReset(t *testing.T) {
	state := func(wipe bool) []*machineapi.ResetPartitionSpec {
		return []*machineapi.ResetPartitionSpec{{Label: "STATE", Wipe: wipe}}
	}
	for name, tc := range map[string]struct {
		request              *machineapi.ResetRequest
		bootable, configured bool
	}{
		"empty request":       {&machineapi.ResetRequest{}, false, false},
		"STATE":               {&machineapi.ResetRequest{SystemPartitionsToWipe: state(true)}, true, false},
		"STATE, without Wipe": {&machineapi.ResetRequest{SystemPartitionsToWipe: state(false)}, true, true},
	} {
		sys := newSystem(t)
		before := must(Open(sys))
		if err := errors.Join(before.SaveConfig(container.NewV1Alpha1(&v1alpha1.Config{})), before.ScheduleWipe(WipeFor(tc.request))); err != nil {
			t.Fatal(err)
		}
		after := must(Open(sys))
		_, err := os.Stat(after.ConfigFile())
		if after.Bootable() != tc.bootable || (err == nil) != tc.configured {
			t.Errorf("%s: bootable is %t and configured %t, want %t and %t", name, after.Bootable(), err == nil, tc.bootable, tc.configured)
		}
	}
}
