//go:build linux

package probe

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netlink/nl"
	"golang.org/x/sys/unix"

	"github.com/furrow-dev/furrow/agent/internal/report"
	agentv1 "github.com/furrow-dev/furrow/protocol/furrow/agent/v1"
)

// maxRoutes keeps a route to each node's pods from swelling the report of a large cluster.
const maxRoutes = 256

// Network posts the links, addresses and routes, and again whenever the kernel announces a change.
// It reads them afresh each time, so a lost announcement loses nothing.
func Network(ctx context.Context, board *report.Board) error {
	socket, err := nl.Subscribe(unix.NETLINK_ROUTE, unix.RTNLGRP_LINK,
		unix.RTNLGRP_IPV4_IFADDR, unix.RTNLGRP_IPV6_IFADDR, unix.RTNLGRP_IPV4_ROUTE)
	if err != nil {
		return fmt.Errorf("subscribe to netlink: %w", err)
	}
	defer socket.Close()
	changed, failed := make(chan struct{}, 1), make(chan error, 1)
	go func() {
		for {
			if _, _, err := socket.Receive(); err != nil && !errors.Is(err, unix.ENOBUFS) {
				failed <- err
				return
			}
			nudge(changed)
		}
	}()
	for {
		switch network, err := readNetwork(); {
		case errors.Is(err, netlink.ErrDumpInterrupted):
			nudge(changed)
		case err != nil:
			return err
		default:
			board.Post(&agentv1.Report{Network: network})
		}
		// Starting a pod makes a burst of announcements.
		sleep(ctx, 50*time.Millisecond)
		select {
		case <-ctx.Done():
			return nil
		case err := <-failed:
			return fmt.Errorf("receive from netlink: %w", err)
		case <-changed:
		}
	}
}

func readNetwork() (*agentv1.Network, error) {
	links, err := netlink.LinkList()
	if err != nil {
		return nil, fmt.Errorf("list links: %w", err)
	}
	addresses, err := netlink.AddrList(nil, netlink.FAMILY_ALL)
	if err != nil {
		return nil, fmt.Errorf("list addresses: %w", err)
	}
	routes, err := netlink.RouteList(nil, netlink.FAMILY_V4)
	if err != nil {
		return nil, fmt.Errorf("list routes: %w", err)
	}
	network := &agentv1.Network{}
	byIndex := map[int]*agentv1.Link{}
	for _, link := range slices.DeleteFunc(links, belongsToPod) {
		attrs := link.Attrs()
		byIndex[attrs.Index] = &agentv1.Link{
			Name: text(attrs.Name),
			Mac:  attrs.HardwareAddr.String(),
			Up:   attrs.Flags&net.FlagUp != 0 && attrs.RawFlags&unix.IFF_LOWER_UP != 0,
			Mtu:  uint32(attrs.MTU),
		}
		network.Links = append(network.Links, byIndex[attrs.Index])
	}
	for _, address := range addresses {
		if link := byIndex[address.LinkIndex]; link != nil && (address.IP.To4() != nil || !address.IP.IsLinkLocalUnicast()) {
			link.Prefixes = append(link.Prefixes, address.IPNet.String())
		}
	}
	for _, route := range routes {
		if link := byIndex[route.LinkIndex]; link != nil && route.Type == unix.RTN_UNICAST && len(network.Routes) < maxRoutes {
			network.Routes = append(network.Routes, describeRoute(route, link.Name))
		}
	}
	return network, nil
}

// belongsToPod goes by the names that CNI plugins give, since a host's own link can be a veth too.
func belongsToPod(link netlink.Link) bool {
	return (link.Type() == "veth" || link.Type() == "netkit") &&
		slices.ContainsFunc([]string{"veth", "lxc", "cali", "tmp"}, func(prefix string) bool {
			return strings.HasPrefix(link.Attrs().Name, prefix)
		})
}

func describeRoute(route netlink.Route, link string) *agentv1.Route {
	described := &agentv1.Route{Destination: "0.0.0.0/0", Link: link}
	if route.Dst != nil {
		described.Destination = route.Dst.String()
	}
	if route.Gw != nil {
		described.Gateway = route.Gw.String()
	}
	return described
}

// linkTowards returns the link on whose subnet the address is, else the one that routes to it, else nil.
// A host address says nothing of the subnet: it is how a VIP is held, perhaps on another link.
func linkTowards(network *agentv1.Network, address netip.Addr) *agentv1.Link {
	for _, link := range network.GetLinks() {
		for _, text := range link.GetPrefixes() {
			if prefix, err := netip.ParsePrefix(text); err == nil && !prefix.IsSingleIP() && prefix.Contains(address) {
				return link
			}
		}
	}
	name, bits := "", -1
	for _, route := range network.GetRoutes() {
		if prefix, err := netip.ParsePrefix(route.GetDestination()); err == nil && prefix.Contains(address) && prefix.Bits() > bits {
			name, bits = route.GetLink(), prefix.Bits()
		}
	}
	for _, link := range network.GetLinks() {
		if link.GetName() == name {
			return link
		}
	}
	return nil
}
