// Package hostnet finds a node's links and speaks ARP on them.
package hostnet

import (
	"errors"
	"fmt"
	"net"
	"net/netip"

	"github.com/mdlayher/arp"
	"github.com/vishvananda/netlink"
)

// DefaultLink returns the name of the link that has the IPv4 default route.
func DefaultLink() (string, error) {
	routes, err := netlink.RouteList(nil, netlink.FAMILY_V4)
	if err != nil {
		return "", fmt.Errorf("list routes: %w", err)
	}
	for _, route := range routes {
		if route.Dst == nil || route.Dst.IP.IsUnspecified() {
			link, err := net.InterfaceByIndex(route.LinkIndex)
			if err != nil {
				return "", fmt.Errorf("find link of the default route: %w", err)
			}
			return link.Name, nil
		}
	}
	return "", errors.New("unable to find default route")
}

// IPNet converts a prefix for netlink, and keeps its host bits.
func IPNet(prefix netip.Prefix) *net.IPNet {
	return &net.IPNet{IP: prefix.Addr().AsSlice(), Mask: net.CIDRMask(prefix.Bits(), prefix.Addr().BitLen())}
}

// DialARP opens an ARP socket on a link, which takes NET_RAW.
func DialARP(name string) (*arp.Client, error) {
	link, err := net.InterfaceByName(name)
	if err != nil {
		return nil, fmt.Errorf("find link %s: %w", name, err)
	}
	client, err := arp.Dial(link)
	if err != nil {
		return nil, fmt.Errorf("open ARP socket on %s: %w", name, err)
	}
	return client, nil
}

// Announce broadcasts a gratuitous request and a gratuitous reply for address.
func Announce(client *arp.Client, address netip.Addr) error {
	broadcast := net.HardwareAddr{0xff, 0xff, 0xff, 0xff, 0xff, 0xff}
	for _, operation := range []arp.Operation{arp.OperationRequest, arp.OperationReply} {
		packet, err := arp.NewPacket(operation, client.HardwareAddr(), address, broadcast, address)
		if err == nil {
			err = client.WriteTo(packet, broadcast)
		}
		if err != nil {
			return fmt.Errorf("send gratuitous ARP for %s: %w", address, err)
		}
	}
	return nil
}
