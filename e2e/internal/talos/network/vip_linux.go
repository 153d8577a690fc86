package network

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"

	"github.com/mdlayher/arp"
	"github.com/vishvananda/netlink"
)

// VIPs lists the config's shared addresses that are on the machine's link.
func (n *Network) VIPs() []netip.Addr {
	var addresses []netip.Addr
	for _, vip := range n.sys.Config.Get().NetworkVirtualIPConfigs() {
		if vip.Link() == n.sys.Machine.Link || vip.Link() == n.alias() {
			addresses = append(addresses, vip.VIP())
		}
	}
	return addresses
}

// HoldVIP puts a shared address on the link until ctx ends. As in Talos, it is announced just once.
func (n *Network) HoldVIP(ctx context.Context, vip netip.Addr) error {
	address := &netlink.Addr{IPNet: ipNet(netip.PrefixFrom(vip, vip.BitLen()))}
	if err := netlink.AddrReplace(n.link, address); err != nil {
		return fmt.Errorf("add shared address %s: %w", vip, err)
	}
	n.sys.Record("vip-acquired", vip.String())
	if vip.Is4() {
		n.sys.Logs.Report("network.AddressSpecController", n.announce(vip))
	}
	<-ctx.Done()
	defer n.sys.Record("vip-released", vip.String())
	return netlink.AddrDel(n.link, address)
}

func (n *Network) announce(vip netip.Addr) error {
	link, err := net.InterfaceByIndex(n.link.Attrs().Index)
	if err != nil {
		return err
	}
	client, err := arp.Dial(link)
	if err != nil {
		return fmt.Errorf("error creating arp client: %w", err)
	}
	packet, err := arp.NewPacket(arp.OperationRequest, link.HardwareAddr, vip, link.HardwareAddr, vip)
	if err == nil {
		err = client.WriteTo(packet, net.HardwareAddr{0xff, 0xff, 0xff, 0xff, 0xff, 0xff})
	}
	return errors.Join(err, client.Close())
}
