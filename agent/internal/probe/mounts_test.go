//go:build linux

package probe

import (
	"maps"
	"testing"

	"github.com/furrow-dev/furrow/protocol"
)

func TestFindVolumesInAContainer(t *testing.T) {
	const table = `1 0 0:50 / / ro,relatime - overlay overlay rw,lowerdir=/x
2 1 253:4 /lib/furrow/agent /var/lib/furrow/agent rw,relatime - xfs /dev/vda4 rw,attr2
3 1 253:4 /mnt /var/mnt ro,relatime master:7 - xfs /dev/vda4 rw,attr2
4 3 253:17 / /var/mnt/data rw,relatime master:9 - ext4 /dev/vdb1 rw,errors=remount-ro
5 3 253:33 / /var/mnt/broken rw,relatime master:10 - ext4 /dev/vdc1 ro,errors=remount-ro
6 4 0:60 / /var/mnt/data/inner rw - tmpfs tmpfs rw
`
	want := map[string]mounted{
		"EPHEMERAL": {"EPHEMERAL", "/var", protocol.StateDir, false},
		"u-data":    {"u-data", "/var/mnt/data", "/var/mnt/data", false},
		"u-broken":  {"u-broken", "/var/mnt/broken", "/var/mnt/broken", true},
	}
	if got := findVolumes(table, protocol.StateDir, protocol.VolumeDir); !maps.Equal(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}
