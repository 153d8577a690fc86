package network

import (
	"net/netip"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/furrow-dev/furrow/e2e/internal/machine"
)

func TestReadPlatform(t *testing.T) {
	const second = `{version: 2, ethernets: {any: {match: {macaddress: "02:00:00:00:00:0A"}, addresses: [192.0.2.5/24],
gateway4: 192.0.2.1, mtu: 1400, nameservers: {addresses: [192.0.2.2]}}}}`
	static := platformSettings{
		Configured: true, Hostname: "vm", Resolvers: []netip.Addr{netip.MustParseAddr("192.0.2.2")},
		Link: linkSettings{MTU: 1400, Addresses: []netip.Prefix{netip.MustParsePrefix("192.0.2.5/24")}, Routes: []route{{Gateway: netip.MustParseAddr("192.0.2.1")}}},
	}
	for name, tc := range map[string]struct {
		platform, text string
		want           platformSettings
		fails          bool
	}{
		"version 2": {"nocloud", second, static, false},
		"wrapped":   {"nocloud", "network: " + second, static, false},
		"version 1": {"nocloud", `{version: 1, config: [{type: nameserver, address: [192.0.2.2]}, {type: physical, name: eth0, mtu: 1400,
subnets: [{type: static, address: 192.0.2.5, netmask: 255.255.255.0, gateway: 192.0.2.1}]}]}`, static, false},
		"metal":        {"metal", second, platformSettings{}, false},
		"another link": {"nocloud", "{version: 2, ethernets: {enp1s0: {addresses: [192.0.2.5/24]}}}", platformSettings{Hostname: "vm"}, false},
		"no prefix":    {"nocloud", "{version: 2, ethernets: {eth0: {addresses: [192.0.2.5]}}}", platformSettings{}, true},
		"no version":   {"nocloud", "{ethernets: {}}", platformSettings{}, true},
	} {
		got, err := readPlatform(machine.Machine{
			Link: "eth0", MAC: "02:00:00:00:00:0a", Image: machine.Image{Platform: tc.platform},
			CIData: map[string]string{"network-config": tc.text, "meta-data": `{"local-hostname": "vm"}`},
		})
		if diff := cmp.Diff(tc.want, got, cmpopts.EquateComparable(netip.Addr{}, netip.Prefix{})); diff != "" || (err != nil) != tc.fails {
			t.Errorf("%s: error %v (-want +got):\n%s", name, err, diff)
		}
	}
}
