package agentlink

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/mdlayher/arp"
	"github.com/mdlayher/ethernet"
	"github.com/vishvananda/netlink"

	"github.com/furrow-dev/furrow/coordinator/internal/pki"
	"github.com/furrow-dev/furrow/coordinator/internal/snapshot"
)

const vip = "192.0.2.200"

func testNetwork(t *testing.T, v *vlan) {
	h := v.addHost(10)
	o := h.run(&Orders{})
	check(t, h.LinkAdd(&netlink.Veth{LinkAttrs: netlink.LinkAttrs{Name: "lxc1a2b"}, PeerName: "veth3c4d"}))
	check(t, h.RouteAdd(&netlink.Route{Gw: net.IPv4(192, 0, 2, 1)}))
	o.await("the default route", func(a snapshot.Agent) bool {
		return slices.Contains(a.Report.Routes, snapshot.Route{Destination: netip.MustParsePrefix("0.0.0.0/0"), Gateway: ip("192.0.2.1"), Link: "eth0"})
	})
	check(t, h.AddrAdd(h.eth0, address(t, vip+"/32")))
	links := o.await("the VIP", func(a snapshot.Agent) bool { return a.Report.Holds(ip(vip)) }).Report.Links
	want := "[{eth0 02:00:00:00:00:0a true 1500 [192.0.2.10/24 192.0.2.200/32]}]"
	if got := fmt.Sprint(slices.DeleteFunc(slices.Clone(links), func(l snapshot.Link) bool { return l.Name != "eth0" && l.Name != "lxc1a2b" })); got != want {
		t.Errorf("links = %s, want %s", got, want)
	}
	check(t, h.AddrDel(h.eth0, address(t, vip+"/32")))
	o.await("the VIP gone", func(a snapshot.Agent) bool { return !a.Report.Holds(ip(vip)) })
}

// answers is met when exactly the hosts with those numbers answer for the address.
func answers(address string, numbers ...int) func(snapshot.Agent) bool {
	var want []string
	for _, number := range numbers {
		want = append(want, net.HardwareAddr(mac(number)).String())
	}
	return func(a snapshot.Agent) bool {
		probe, ok := a.Report.Probed(ip(address))
		return ok && probe.Error == "" && slices.Equal(probe.MACs, want)
	}
}

func testARP(t *testing.T, v *vlan) {
	h, stranger, second := v.addHost(10), v.addHost(20), v.addHost(21)
	check(t, errors.Join(h.AddrAdd(h.eth0, address(t, "192.0.2.201/32")), stranger.AddrAdd(stranger.eth0, address(t, vip+"/32"))))
	orders := &Orders{}
	o := h.run(orders)
	check(t, orders.Set(Order{Probe: []netip.Addr{ip(vip), ip("192.0.2.201"), ip("192.0.2.202"), ip("198.51.100.1")}}))

	o.await("the stranger", answers(vip, 20))
	for _, agent := range o.all() {
		if answers(vip)(agent) {
			t.Fatal("the VIP was reported free before its holder answered")
		}
	}
	o.await("silence at the node's own address", answers("192.0.2.201"))
	if probe, _ := o.await("a free address", answers("192.0.2.202")).Report.Probed(ip("198.51.100.1")); !strings.Contains(probe.Error, "no link") {
		t.Errorf("an address with no route gave %+v, want an error", probe)
	}

	check(t, second.AddrAdd(second.eth0, address(t, vip+"/32")))
	o.await("two holders", answers(vip, 20, 21))
	check(t, stranger.AddrDel(stranger.eth0, address(t, vip+"/32")))
	o.await("one holder", answers(vip, 21))
	check(t, stranger.AddrAdd(stranger.eth0, address(t, "192.0.2.202/32")))
	o.await("a pool address taken", answers("192.0.2.202", 20))

	for _, other := range []*host{stranger, second} {
		if learnt, err := other.NeighList(other.eth0.Attrs().Index, netlink.FAMILY_V4); err != nil || len(learnt) > 0 {
			t.Errorf("%s learnt %v (%v) from the probes", other.config.Node, learnt, err)
		}
	}

	for number, operation := range map[int]arp.Operation{30: arp.OperationRequest, 31: arp.OperationReply} {
		before := time.Now()
		stranger.inside(func() error { return announce(operation, mac(number), ip(vip)) })
		agent := o.await("an announcement", func(a snapshot.Agent) bool {
			probe, _ := a.Report.Probed(ip(vip))
			return probe.AnnouncedBy == net.HardwareAddr(mac(number)).String()
		})
		if probe, _ := agent.Report.Probed(ip(vip)); probe.AnnouncedAt.Before(before) || !probe.ListeningSince.Before(probe.AnnouncedAt) || len(probe.MACs) > 1 {
			t.Errorf("got %+v, want an announcement after %v that is not taken for an answer", probe, before)
		}
	}
}

func announce(operation arp.Operation, from net.HardwareAddr, address netip.Addr) error {
	link, err := net.InterfaceByName("eth0")
	if err != nil {
		return err
	}
	client, err := arp.Dial(link)
	if err != nil {
		return err
	}
	defer client.Close()
	packet, err := arp.NewPacket(operation, from, address, ethernet.Broadcast, address)
	if err != nil {
		return err
	}
	return client.WriteTo(packet, ethernet.Broadcast)
}

func gossipOrder(key []byte, hosts ...*host) Order {
	order := Order{Probe: []netip.Addr{ip(vip)}, GossipKey: key}
	for _, h := range hosts {
		order.Peers = append(order.Peers, Peer{h.config.Node, h.config.Address})
	}
	return order
}

// sees is met when the report has the host as a peer that meets the condition.
func sees(h *host, condition func(snapshot.Peer) bool) func(snapshot.Agent) bool {
	return func(a snapshot.Agent) bool {
		return slices.ContainsFunc(a.Report.Peers, func(p snapshot.Peer) bool { return p.Name == h.config.Node && condition(p) })
	}
}

func alive(p snapshot.Peer) bool { return p.Alive }

func dead(p snapshot.Peer) bool { return !p.Alive }

func testGossip(t *testing.T, v *vlan) {
	a, b, c, foreign := v.addHost(10), v.addHost(11), v.addHost(12), v.addHost(13)
	all := []*host{a, b, c, foreign}
	ours, ofC, theirs, key := &Orders{}, &Orders{}, &Orders{}, pki.NewGossipKey()
	check(t, errors.Join(ours.Set(gossipOrder(key, all...)), ofC.Set(gossipOrder(key, all...)), theirs.Set(gossipOrder(pki.NewGossipKey(), all...))))
	o := a.run(ours)
	b.run(ours)
	c.run(ofC)
	foreign.run(theirs)
	o.await("one peer", sees(b, alive))
	o.await("the other", sees(c, alive))

	check(t, b.AddrAdd(b.eth0, address(t, vip+"/32")))
	o.await("the claim", sees(b, func(p snapshot.Peer) bool { return slices.Equal(p.Claims, []netip.Addr{ip(vip)}) }))

	key = pki.NewGossipKey()
	rotated := len(o.all())
	check(t, ours.Set(gossipOrder(key, all...)))
	o.await("the node with the old key shut out", sees(c, dead))
	check(t, ofC.Set(gossipOrder(key, all...)))
	o.await("it back with the new key", sees(c, alive))
	o.await("a verdict on the other cluster's node", sees(foreign, dead))

	if slices.ContainsFunc(o.all()[rotated:], sees(b, dead)) {
		t.Error("a peer that had the new key was lost in the rotation")
	}
	if slices.ContainsFunc(o.all(), sees(foreign, alive)) {
		t.Error("a node with another cluster's key was admitted")
	}
}

func testPathMTU(t *testing.T, v *vlan) {
	h, healthy, narrow := v.addHost(10), v.addHost(11), v.addHost(12)
	check(t, netlink.LinkSetMTU(narrow.port, 1400))
	orders := &Orders{}
	healthy.run(orders)
	narrow.run(orders)
	o := h.run(orders)
	check(t, orders.Set(gossipOrder(pki.NewGossipKey(), h, healthy, narrow)))
	o.await("the full MTU", sees(healthy, func(p snapshot.Peer) bool { return p.PathMTU == 1500 }))
	// A bridge port leaves room for a VLAN tag.
	o.await("the narrow path", sees(narrow, func(p snapshot.Peer) bool { return p.PathMTU >= 1400 && p.PathMTU <= 1404 }))
}
