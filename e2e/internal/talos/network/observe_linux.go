package network

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"github.com/siderolabs/talos/pkg/machinery/nethelpers"
	"github.com/siderolabs/talos/pkg/machinery/resources/k8s"
	"github.com/siderolabs/talos/pkg/machinery/resources/network"
	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netlink/nl"
	"golang.org/x/sys/unix"

	"github.com/furrow-dev/furrow/e2e/internal/talos/system"
)

// The machine's link is a veth, and is reported as the virtio card that a VM has.
const (
	linkDriver = "virtio_net"
	linkBus    = "0000:01:00.0"
)

// settleTime lets a burst of netlink events, such as a pod's start, cost one look.
const settleTime = 50 * time.Millisecond

// observe reports the kernel's links, addresses and routes whenever they or the config change.
func (n *Network) observe(ctx context.Context) {
	socket, err := nl.Subscribe(unix.NETLINK_ROUTE,
		unix.RTNLGRP_LINK, unix.RTNLGRP_IPV4_IFADDR, unix.RTNLGRP_IPV6_IFADDR, unix.RTNLGRP_IPV4_ROUTE)
	if err != nil {
		n.sys.Logs.Report("network.LinkStatusController", err)
		return
	}
	defer socket.Close()

	stale := make(chan struct{}, 1)
	mark := func() {
		select {
		case stale <- struct{}{}:
		default:
		}
	}
	go func() {
		for ctx.Err() == nil {
			_, _, _ = socket.Receive() // an overflow means a change too
			mark()
		}
	}()
	go system.Follow(ctx, n.sys, func() (string, bool) { return fmt.Sprint(n.alias(), n.clusterSubnets()), true },
		func(context.Context, string) { mark() })

	var past []netip.Prefix
	for {
		select {
		case <-ctx.Done():
			return
		case <-stale:
		}
		n.sys.Retry(ctx, "network.LinkStatusController", settleTime, func() error { return n.report(&past) })
		system.Sleep(ctx, settleTime)
	}
}

func (n *Network) report(past *[]netip.Prefix) error {
	links, linkErr := netlink.LinkList()
	addresses, addressErr := netlink.AddrList(nil, netlink.FAMILY_ALL)
	routes, routeErr := netlink.RouteList(nil, netlink.FAMILY_V4)
	if err := errors.Join(linkErr, addressErr, routeErr); err != nil {
		return fmt.Errorf("list links, addresses and routes: %w", err)
	}

	linkNames := map[int]string{}
	var linkStatuses []*network.LinkStatus
	for _, link := range links {
		linkNames[link.Attrs().Index] = link.Attrs().Name
		status := n.linkStatus(link)
		if link.Attrs().Name == n.sys.Machine.Link {
			status.TypedSpec().Alias = n.alias()
		}
		linkStatuses = append(linkStatuses, status)
	}
	var (
		addressStatuses []*network.AddressStatus
		current         []netip.Prefix
	)
	for _, address := range addresses {
		addressStatuses = append(addressStatuses, addressStatus(address, linkNames[address.LinkIndex]))
		if prefix := prefixOf(address.IPNet); prefix.Addr().IsGlobalUnicast() {
			current = append(current, prefix)
		}
	}
	var routeStatuses []*network.RouteStatus
	for _, route := range routes {
		routeStatuses = append(routeStatuses, routeStatus(route, linkNames[route.LinkIndex]))
	}
	system.Replace(n.sys.Resources, linkStatuses)
	system.Replace(n.sys.Resources, addressStatuses)
	system.Replace(n.sys.Resources, routeStatuses)

	*past = sorted(slices.Concat(*past, current))
	n.reportNodeAddresses(sorted(current), *past)
	n.interfaces.Set(guestInterfaces(links, addresses))
	return nil
}

func sorted(prefixes []netip.Prefix) []netip.Prefix {
	slices.SortFunc(prefixes, func(a, b netip.Prefix) int {
		if order := a.Addr().Compare(b.Addr()); order != 0 {
			return order
		}
		return a.Bits() - b.Bits()
	})
	return slices.Compact(prefixes)
}

func (n *Network) clusterSubnets() []netip.Prefix {
	cfg := n.sys.Config.Get()
	if cfg == nil {
		return nil
	}
	var subnets []netip.Prefix
	for _, text := range slices.Concat(cfg.Cluster().Network().PodCIDRs(), cfg.Cluster().Network().ServiceCIDRs()) {
		if subnet, err := netip.ParsePrefix(text); err == nil {
			subnets = append(subnets, subnet)
		}
	}
	return subnets
}

func (n *Network) reportNodeAddresses(current, past []netip.Prefix) {
	subnets := n.clusterSubnets()
	own := func(all []netip.Prefix) (prefixes []netip.Prefix, addresses []netip.Addr) {
		for _, prefix := range all {
			if !slices.ContainsFunc(subnets, func(subnet netip.Prefix) bool { return subnet.Contains(prefix.Addr()) }) {
				prefixes, addresses = append(prefixes, prefix), append(addresses, prefix.Addr())
			}
		}
		return prefixes, addresses
	}
	ownCurrent, currentAddresses := own(current)
	ownPast, pastAddresses := own(past)

	var statuses []*network.NodeAddress
	add := func(id string, prefixes []netip.Prefix) {
		status := network.NewNodeAddress(network.NamespaceName, id)
		status.TypedSpec().Addresses = prefixes
		statuses = append(statuses, status)
	}
	if i := slices.IndexFunc(ownCurrent, func(p netip.Prefix) bool { return !p.IsSingleIP() }); i >= 0 {
		add(network.NodeAddressDefaultID, ownCurrent[i:i+1])
	}
	for _, id := range []string{network.NodeAddressCurrentID, network.NodeAddressRoutedID} {
		add(id, current)
		add(network.FilteredNodeAddressID(id, k8s.NodeAddressFilterNoK8s), ownCurrent)
	}
	add(network.NodeAddressAccumulativeID, past)
	add(network.FilteredNodeAddressID(network.NodeAddressAccumulativeID, k8s.NodeAddressFilterNoK8s), ownPast)
	system.Replace(n.sys.Resources, statuses)
	n.sys.PastAddresses.Set(pastAddresses)
	n.sys.Addresses.Set(currentAddresses)
}

func (n *Network) linkStatus(link netlink.Link) *network.LinkStatus {
	attrs := link.Attrs()
	status := network.NewLinkStatus(network.NamespaceName, attrs.Name)
	spec := status.TypedSpec()
	*spec = network.LinkStatusSpec{
		Index: uint32(attrs.Index), Type: nethelpers.LinkEther, Kind: link.Type(), MTU: uint32(attrs.MTU),
		Flags: nethelpers.LinkFlags(attrs.RawFlags), HardwareAddr: nethelpers.HardwareAddr(attrs.HardwareAddr),
		OperationalState: nethelpers.OperationalState(attrs.OperState), LinkState: attrs.RawFlags&unix.IFF_LOWER_UP != 0,
	}
	switch attrs.Name {
	case "lo":
		spec.Type, spec.Kind = nethelpers.LinkLoopbck, ""
	case n.sys.Machine.Link:
		spec.Kind, spec.PermanentAddr, spec.Driver, spec.BusPath = "", spec.HardwareAddr, linkDriver, linkBus
	}
	return status
}

func addressStatus(address netlink.Addr, link string) *network.AddressStatus {
	prefix, family := prefixOf(address.IPNet), nethelpers.FamilyInet4
	if prefix.Addr().Is6() {
		family = nethelpers.FamilyInet6
	}
	status := network.NewAddressStatus(network.NamespaceName, network.AddressID(link, prefix))
	*status.TypedSpec() = network.AddressStatusSpec{
		Address: prefix, Local: prefix.Addr(), Broadcast: addrOf(address.Broadcast), LinkIndex: uint32(address.LinkIndex), LinkName: link,
		Family: family, Scope: nethelpers.Scope(address.Scope), Flags: nethelpers.AddressFlags(address.Flags),
	}
	return status
}

func routeStatus(route netlink.Route, link string) *network.RouteStatus {
	spec := network.RouteStatusSpec{
		Family: nethelpers.FamilyInet4, Source: addrOf(route.Src), Gateway: addrOf(route.Gw),
		OutLinkIndex: uint32(route.LinkIndex), OutLinkName: link, Table: nethelpers.RoutingTable(route.Table), Priority: uint32(route.Priority),
		Scope: nethelpers.Scope(route.Scope), Type: nethelpers.RouteType(route.Type), Protocol: nethelpers.RouteProtocol(route.Protocol),
	}
	// Talos leaves the default route's destination empty.
	if destination := prefixOf(route.Dst); destination.Bits() > 0 {
		spec.Destination = destination
	}
	status := network.NewRouteStatus(network.NamespaceName, network.RouteID(spec.Table, spec.Family, spec.Destination, spec.Gateway, spec.Priority, link))
	*status.TypedSpec() = spec
	return status
}
