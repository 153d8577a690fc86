package harvester

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"

	kubevirtv1 "kubevirt.io/api/core/v1"
	"sigs.k8s.io/yaml"
)

func TestRenderShowsTheStaticAddressAndTheClaims(t *testing.T) {
	m := testMachine("demo-cp-0")
	m.Static = &StaticAddress{
		Address: netip.MustParsePrefix("192.0.2.21/24"), Gateway: netip.MustParseAddr("192.0.2.1"),
		DNSServers: []netip.Addr{netip.MustParseAddr("192.0.2.53")}, MTU: 1400,
	}
	documents := strings.Split(string(must(testTarget().Render(m))), "---\n")
	same(t, 3, len(documents))
	var vm kubevirtv1.VirtualMachine
	check(t, yaml.UnmarshalStrict([]byte(documents[0]), &vm))
	cidata := vm.Spec.Template.Spec.Volumes[2].CloudInitNoCloud
	same(t, "#cloud-config\n", cidata.UserData)
	same(t, `{"ethernets":{"eth0":{"addresses":["192.0.2.21/24"],"gateway4":"192.0.2.1","match":{"macaddress":"02:5a:11:22:33:44"},`+
		`"mtu":1400,"nameservers":{"addresses":["192.0.2.53"]}}},"version":2}`, string(must(yaml.YAMLToJSON([]byte(cidata.NetworkData)))))
}

func TestAMACThatAnotherVMHasIsRefused(t *testing.T) {
	for _, other := range []string{
		`{metadata: {namespace: vms, name: old}, spec: {template: {spec: {domain: {devices: {interfaces: [{name: a, macAddress: "02:5a:11:22:33:44"}]}}}}}}`,
		`metadata: {namespace: vms, name: old, annotations: {harvesterhci.io/mac-address: '{"a":"02:5A:11:22:33:44"}'}}`,
	} {
		f := newFake(t)
		f.put(kindVM, other)
		c, m := f.client(testTarget()), testMachine("demo-cp-0")
		same(t, []TakenMAC{{"demo-cp-0", "02:5a:11:22:33:44", "old"}}, c.Check(t.Context(), []Machine{m}).TakenMACs)
		wantError(t, c.Create(t.Context(), m), true, "VM old has its MAC")
		same(t, nil, f.writes)
	}
}

func TestManagedDHCP(t *testing.T) {
	f := newFake(t)
	c, m := f.client(testTarget()), testMachine("demo-cp-0")
	f.refuse["list ippools"] = fakeStatus{403, "Forbidden", "no"}
	same(t, nil, c.Check(t.Context(), []Machine{m}).MissingRights)
	m.ManagedDHCP = true
	same(t, []Right{{"list", "ippools.network.harvesterhci.io", "vms"}}, c.Check(t.Context(), []Machine{m}).MissingRights)
	f.refuse["list ippools"] = fakeStatus{404, "NotFound", "the server could not find the requested resource"}
	same(t, true, c.Check(t.Context(), []Machine{m}).DHCP.AddonOff)

	clear(f.refuse)
	f.put(kindNetwork, `metadata: {namespace: vms, name: vlan40, labels: {network.harvesterhci.io/ippool-namespace: pools}}`)
	f.put(kindPool, `{metadata: {namespace: pools, name: p}, status: {ipv4: {available: 9}}, spec: {networkName: vms/vlan40,
  ipv4Config: {serverIP: 192.0.2.2, router: "", pool: {start: 192.0.2.50, end: 192.0.2.59, exclude: [192.0.2.55]}}}}`)
	d := c.Check(t.Context(), []Machine{m}).DHCP
	same(t, "pools/p false 9 1", fmt.Sprint(d.Pool, " ", d.Ready, d.Available, d.Needed))
	for host, want := range map[byte]bool{2: true, 49: false, 50: true, 55: false, 59: true, 60: false} {
		same(t, want, d.Uses(netip.AddrFrom4([4]byte{192, 0, 2, host})))
	}
}
