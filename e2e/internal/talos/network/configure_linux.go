// Package network is the Talos stand-in's networking: DHCP and static addresses, names, time sync,
// and the reports of all that through COSI and the guest agent.
package network

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"
	"strings"

	"github.com/vishvananda/netlink"

	"github.com/furrow-dev/furrow/e2e/internal/machine"
	"github.com/furrow-dev/furrow/e2e/internal/talos/system"
)

const routeMetric = 1024

// Network runs one node's networking.
type Network struct {
	sys        *system.System
	link       netlink.Link
	platform   platformSettings
	lease      *system.Value[lease]
	interfaces *system.Value[[]machine.Interface]
	// assigned is what this package put on the link; a VIP that a pod added is not in it.
	assigned linkSettings
}

// New brings the node's links up.
func New(sys *system.System) (*Network, error) {
	n := &Network{sys: sys, lease: system.NewValue[lease](sys), interfaces: system.NewValue[[]machine.Interface](sys)}
	err := errors.Join(
		setSysctl("net.ipv4.ip_forward", "1"),
		setSysctl("net.ipv4.conf.all.promote_secondaries", "1"),
		setSysctl("net.ipv4.conf.all.rp_filter", "0"),
	)
	if err != nil {
		return nil, err
	}
	// Pods' links need no IPv6, and each would bring a burst of netlink events. The kernel may lack it.
	_ = setSysctl("net.ipv6.conf.default.disable_ipv6", "1")
	n.platform, err = readPlatform(sys.Machine)
	sys.Logs.Report("network.PlatformConfigController", err)
	for _, name := range []string{"lo", sys.Machine.Link} {
		if n.link, err = netlink.LinkByName(name); err == nil {
			err = netlink.LinkSetUp(n.link)
		}
		if err != nil {
			return nil, fmt.Errorf("bring up %s: %w", name, err)
		}
	}
	return n, nil
}

// Loops returns what keeps the network configured and reported.
func (n *Network) Loops() []func(context.Context) {
	return []func(context.Context){n.observe, n.runDHCP, n.configureLink, n.configureNames, n.configureSysctls, n.syncTime}
}

func setSysctl(key, value string) error {
	if err := os.WriteFile("/proc/sys/"+strings.ReplaceAll(key, ".", "/"), []byte(value), 0o644); err != nil {
		return fmt.Errorf("set %s: %w", key, err)
	}
	return nil
}

// configureSysctls applies only the network's settings: the others belong to the real machine.
func (n *Network) configureSysctls(ctx context.Context) {
	system.Follow(ctx, n.sys, func() (map[string]string, bool) {
		if cfg := n.sys.Config.Get(); cfg != nil {
			return cfg.Machine().Sysctls(), true
		}
		return nil, false
	}, func(_ context.Context, settings map[string]string) {
		for key, value := range settings {
			if strings.HasPrefix(key, "net.ipv4.") || strings.HasPrefix(key, "net.ipv6.") {
				n.sys.Logs.Report("runtime.KernelParamSpecController", setSysctl(key, value))
			}
		}
	})
}

func (n *Network) configureLink(ctx context.Context) {
	system.Follow(ctx, n.sys, func() (linkSettings, bool) {
		settings := n.configured()
		if leased := n.lease.Get(); settings.DHCP && leased.Address.IsValid() {
			settings.Addresses = append(settings.Addresses, leased.Address)
			if leased.Router.IsValid() {
				settings.Routes = append(settings.Routes, route{Gateway: leased.Router})
			}
			if settings.MTU == 0 {
				settings.MTU = leased.MTU
			}
		}
		// The platform's addresses stay beside the config's. Of two routes to one place, the later wins.
		platform := n.platform.Link
		settings.MTU = cmp.Or(settings.MTU, platform.MTU)
		settings.Addresses, settings.Routes = sorted(slices.Concat(platform.Addresses, settings.Addresses)), slices.Concat(platform.Routes, settings.Routes)
		return settings, true
	}, func(ctx context.Context, settings linkSettings) {
		n.sys.Retry(ctx, "network.AddressSpecController", n.sys.Timing.Retry, func() error { return n.apply(settings) })
	})
}

func (n *Network) apply(wanted linkSettings) error {
	var err error
	if wanted.MTU != 0 {
		err = netlink.LinkSetMTU(n.link, wanted.MTU)
	}
	for _, address := range wanted.Addresses {
		err = errors.Join(err, netlink.AddrReplace(n.link, &netlink.Addr{IPNet: ipNet(address)}))
		if !slices.Contains(n.assigned.Addresses, address) {
			n.sys.Record("address-assigned", address.String())
		}
	}
	// What is to go may have gone already, with the address that it depended on.
	for _, address := range n.assigned.Addresses {
		if !slices.Contains(wanted.Addresses, address) {
			_ = netlink.AddrDel(n.link, &netlink.Addr{IPNet: ipNet(address)})
			n.sys.Record("address-removed", address.String())
		}
	}
	for _, old := range n.assigned.Routes {
		if !slices.Contains(wanted.Routes, old) {
			_ = netlink.RouteDel(n.kernelRoute(old))
		}
	}
	for _, next := range wanted.Routes {
		err = errors.Join(err, netlink.RouteReplace(n.kernelRoute(next)))
	}
	n.assigned = wanted
	return err
}

func (n *Network) kernelRoute(r route) *netlink.Route {
	kernel := &netlink.Route{LinkIndex: n.link.Attrs().Index, Priority: routeMetric}
	if r.Destination.IsValid() {
		kernel.Dst = ipNet(r.Destination)
	}
	if r.Gateway.IsValid() {
		kernel.Gw = r.Gateway.AsSlice()
	} else {
		kernel.Scope = netlink.SCOPE_LINK
	}
	return kernel
}

func ipNet(prefix netip.Prefix) *net.IPNet {
	return &net.IPNet{IP: prefix.Addr().AsSlice(), Mask: net.CIDRMask(prefix.Bits(), prefix.Addr().BitLen())}
}

func addrOf(ip net.IP) netip.Addr {
	address, _ := netip.AddrFromSlice(ip) // no address gives the zero value
	return address.Unmap()
}

func prefixOf(network *net.IPNet) netip.Prefix {
	if network == nil {
		return netip.Prefix{}
	}
	bits, _ := network.Mask.Size()
	return netip.PrefixFrom(addrOf(network.IP), bits)
}
