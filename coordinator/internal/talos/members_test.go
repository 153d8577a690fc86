package talos

import (
	"net/netip"
	"testing"

	"github.com/furrow-dev/furrow/coordinator/internal/snapshot"
)

func TestRemovable(t *testing.T) {
	address := netip.MustParseAddr("192.0.2.3")
	a, b := snapshot.EtcdMember{ID: 1, Hostname: "a"}, snapshot.EtcdMember{ID: 2, Hostname: "b"}
	leaver := snapshot.EtcdMember{ID: 3, Hostname: "leaver"}
	unstarted := func(url string) snapshot.EtcdMember {
		return snapshot.EtcdMember{ID: 4, PeerURLs: []string{url}, Learner: true}
	}
	for name, c := range map[string]struct {
		members []snapshot.EtcdMember
		working []uint64
		id      uint64
		refused bool
	}{
		"one of three":                      {[]snapshot.EtcdMember{a, b, leaver}, []uint64{1, 2}, 3, false},
		"one of two":                        {[]snapshot.EtcdMember{a, leaver}, []uint64{1}, 3, false},
		"one of three, with another down":   {[]snapshot.EtcdMember{a, b, leaver}, []uint64{1}, 3, true},
		"gone already, with another down":   {[]snapshot.EtcdMember{a, b}, []uint64{1}, 0, false},
		"a learner needs no quorum":         {[]snapshot.EtcdMember{a, leaver, unstarted("https://192.0.2.9:2380")}, []uint64{1}, 3, false},
		"one that never started":            {[]snapshot.EtcdMember{a, b, unstarted("https://192.0.2.3:2380")}, []uint64{1, 2}, 4, false},
		"another's, at a longer address":    {[]snapshot.EtcdMember{a, b, unstarted("https://192.0.2.30:2380")}, []uint64{1, 2}, 0, false},
		"a working member of the same name": {[]snapshot.EtcdMember{a, b, leaver}, []uint64{1, 2, 3}, 0, false},
	} {
		t.Run(name, func(t *testing.T) {
			working := map[uint64]Target{}
			for _, id := range c.working {
				working[id] = Target{}
			}
			id, listed, err := removable(c.members, "leaver", address, working)
			if id != c.id || listed != (c.id != 0) || (err != nil) != c.refused {
				t.Errorf("member %d, listed %t, error %v", id, listed, err)
			}
		})
	}
}
