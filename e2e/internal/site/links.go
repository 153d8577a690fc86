//go:build linux

package site

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"net"

	"github.com/vishvananda/netlink"

	"github.com/furrow-dev/furrow/e2e/internal/sandbox"
)

const hostLink = "eth0"

// Port is a VM's cable.
type Port struct {
	Namespace, VM string
	// Link and MAC are the guest's end.
	Link, MAC string
	// Network is the VM's network namespace.
	Network *sandbox.Namespaces
	// OffVLAN leaves the cable's other end in a network where nothing else is.
	OffVLAN bool
}

// Plug gives a VM its link, which is left down, and returns the function that takes it away.
func (s *Site) Plug(port Port) (unplug func() error, err error) {
	name := portPrefix(port.VM) + fmt.Sprintf("%.2x", sha256.Sum256([]byte(port.Namespace)))
	bridge := s.bridge
	if port.OffVLAN {
		bridge = nil
	}
	cable, err := connect(name, bridge, port.Network, port.Link, port.MAC)
	if err != nil {
		return nil, err
	}
	s.dhcp.note(port.VM, port.MAC)
	return func() error { return netlink.LinkDel(cable) }, nil
}

// portPrefix starts the name of a VM's switch port, so that a filter can name it before the VM exists.
func portPrefix(vm string) string { return fmt.Sprintf("vm%.4x", sha256.Sum256([]byte(vm))) }

// addRoutedHost makes a host on a /24 of its own, whose first address is the router.
func (s *Site) addRoutedHost(name, address string) (*sandbox.Namespaces, error) {
	host, err := sandbox.NewHost(name)
	if err != nil {
		return nil, err
	}
	if _, err := connect(name, nil, host, hostLink, ""); err != nil {
		return nil, err
	}
	gateway := net.ParseIP(address).To4()
	gateway[3] = 1
	if err := raise(name, gateway.String()); err != nil {
		return nil, err
	}
	return host, host.Do(func() error { return configureHost(address, gateway) })
}

func (s *Site) addVLANHost(name, mac, address string) (*sandbox.Namespaces, error) {
	host, err := sandbox.NewHost(name)
	if err != nil {
		return nil, err
	}
	if _, err := connect(name, s.bridge, host, hostLink, mac); err != nil {
		return nil, err
	}
	return host, host.Do(func() error { return configureHost(address, net.ParseIP(GatewayAddress)) })
}

func configureHost(address string, gateway net.IP) error {
	if err := errors.Join(raise("lo", ""), raise(hostLink, address)); err != nil {
		return err
	}
	if address == "" {
		return nil
	}
	if err := netlink.RouteAdd(&netlink.Route{Gw: gateway}); err != nil {
		return fmt.Errorf("add default route: %w", err)
	}
	return nil
}

// connect runs a cable from the router, or from its bridge, to a link in host.
func connect(name string, bridge netlink.Link, host *sandbox.Namespaces, link, mac string) (netlink.Link, error) {
	cable := netlink.NewVeth(netlink.NewLinkAttrs())
	cable.Name, cable.Flags = name, net.FlagUp
	cable.PeerName, cable.PeerNamespace = link, netlink.NsFd(host.NetworkFD())
	if bridge != nil {
		cable.MasterIndex = bridge.Attrs().Index
	}
	if mac != "" {
		var err error
		if cable.PeerHardwareAddr, err = net.ParseMAC(mac); err != nil {
			return nil, fmt.Errorf("connect %s: %w", name, err)
		}
	}
	if err := netlink.LinkAdd(cable); err != nil {
		return nil, fmt.Errorf("connect %s: %w", name, err)
	}
	return cable, nil
}

// raise sets a link up, with address in a /24 unless it is empty.
func raise(name, address string) error {
	link, err := netlink.LinkByName(name)
	if err == nil && address != "" {
		err = netlink.AddrAdd(link, &netlink.Addr{IPNet: &net.IPNet{IP: net.ParseIP(address), Mask: net.CIDRMask(24, 32)}})
	}
	if err == nil {
		err = netlink.LinkSetUp(link)
	}
	if err != nil {
		return fmt.Errorf("raise link %s: %w", name, err)
	}
	return nil
}

// holdAddresses leaves the calling host's link with exactly these addresses.
func holdAddresses(addresses []net.IP) error {
	link, err := netlink.LinkByName(hostLink)
	if err != nil {
		return err
	}
	held, err := netlink.AddrList(link, netlink.FAMILY_V4)
	if err != nil {
		return err
	}
	wanted := map[string]bool{}
	var errs []error
	for _, address := range addresses {
		wanted[address.String()] = true
		errs = append(errs, netlink.AddrReplace(link, &netlink.Addr{IPNet: netlink.NewIPNet(address)}))
	}
	for _, address := range held {
		if !wanted[address.IP.String()] {
			errs = append(errs, netlink.AddrDel(link, &address))
		}
	}
	// A link loses its routes with its last address.
	_, everywhere, _ := net.ParseCIDR("0.0.0.0/0")
	route := &netlink.Route{LinkIndex: link.Attrs().Index, Dst: everywhere, Scope: netlink.SCOPE_LINK}
	return errors.Join(append(errs, netlink.RouteReplace(route))...)
}
