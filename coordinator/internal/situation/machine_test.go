package situation

import (
	"net/netip"
	"strings"
	"testing"

	"github.com/furrow-dev/furrow/coordinator/internal/spec"
	"github.com/furrow-dev/furrow/harvester"
)

func TestDHCPProblem(t *testing.T) {
	at := func(host byte) netip.Addr { return netip.AddrFrom4([4]byte{192, 0, 2, host}) }
	s := &Situation{Spec: spec.Spec{Network: spec.Network{VIP: at(230), LoadBalancerPool: spec.Range{Start: at(240), End: at(250)}}}}
	for want, change := range map[string]func(*harvester.ManagedDHCP){
		"":                 func(d *harvester.ManagedDHCP) { d.End, d.Excluded = at(239), []netip.Addr{at(230)} },
		"not enabled":      func(d *harvester.ManagedDHCP) { d.AddonOff = true },
		"no IPPool":        func(d *harvester.ManagedDHCP) { d.Pool = "" },
		"paused":           func(d *harvester.ManagedDHCP) { d.Paused = true },
		"not ready":        func(d *harvester.ManagedDHCP) { d.Ready = false },
		"2 free addresses": func(d *harvester.ManagedDHCP) { d.Available = 2 },
		"the VIP":          func(d *harvester.ManagedDHCP) { d.End = at(230) },
		"192.0.2.245":      func(d *harvester.ManagedDHCP) { d.Server = at(245) },
	} {
		d := harvester.ManagedDHCP{Known: true, Pool: "default/p", Ready: true, Start: at(50), End: at(59), Available: 3, Needed: 3}
		change(&d)
		if got, remedy := s.DHCPProblem(d); !strings.Contains(got, want) || (remedy == "") != (want == "") {
			t.Errorf("got %q with the remedy %q, want %q", got, remedy, want)
		}
	}
}
