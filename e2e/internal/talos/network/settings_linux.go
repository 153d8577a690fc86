package network

import (
	"net/netip"
	"path"

	networkpb "github.com/siderolabs/talos/pkg/machinery/api/resource/definitions/network"
	"github.com/siderolabs/talos/pkg/machinery/cel/celenv"
	"github.com/siderolabs/talos/pkg/machinery/config/config"
	"github.com/siderolabs/talos/pkg/machinery/proto"
)

type route struct {
	Destination netip.Prefix
	Gateway     netip.Addr
}

// linkSettings is what the config asks of the machine's one link.
type linkSettings struct {
	DHCP      bool
	MTU       int
	Addresses []netip.Prefix
	Routes    []route
}

// configured reads the config. Any link document stops the default DHCP, even one for another link.
func (n *Network) configured() linkSettings {
	cfg := n.sys.Config.Get()
	if cfg == nil {
		return linkSettings{DHCP: n.platform.Link.DHCP || !n.platform.Configured}
	}
	alias := n.alias()
	ours := func(name string) bool { return name == n.sys.Machine.Link || (alias != "" && name == alias) }

	settings := linkSettings{DHCP: cfg.RunDefaultDHCPOperators() && !n.platform.Configured}
	for _, device := range cfg.Machine().Network().Devices() {
		if ours(device.Interface()) || n.selects(device.Selector()) {
			settings.addDevice(device)
		}
	}
	settings.DHCP = settings.DHCP || n.platform.Link.DHCP
	for _, dhcp := range cfg.NetworkDHCPv4Configs() {
		settings.DHCP = settings.DHCP || ours(dhcp.Name())
	}
	for _, link := range cfg.NetworkCommonLinkConfigs() {
		if !ours(link.Name()) {
			continue
		}
		settings.MTU = int(link.MTU().ValueOrZero())
		for _, address := range link.Addresses() {
			settings.Addresses = append(settings.Addresses, address.Address())
		}
		for _, r := range link.Routes() {
			settings.Routes = append(settings.Routes, route{r.Destination().ValueOrZero(), r.Gateway().ValueOrZero()})
		}
	}
	return settings
}

// addDevice reads an entry of machine.network.interfaces, which the validator has parsed before.
func (s *linkSettings) addDevice(device config.Device) {
	s.DHCP, s.MTU = device.DHCP(), device.MTU()
	for _, text := range device.Addresses() {
		if address, err := netip.ParsePrefix(text); err == nil {
			s.Addresses = append(s.Addresses, address)
		}
	}
	for _, r := range device.Routes() {
		destination, _ := netip.ParsePrefix(r.Network())
		gateway, _ := netip.ParseAddr(r.Gateway())
		s.Routes = append(s.Routes, route{destination, gateway})
	}
}

func (n *Network) selects(selector config.NetworkDeviceSelector) bool {
	if selector == nil {
		return false
	}
	matches := func(pattern, value string) bool {
		ok, _ := path.Match(pattern, value) // a malformed pattern matches nothing
		return pattern == "" || ok
	}
	mac := n.link.Attrs().HardwareAddr.String()
	return matches(selector.HardwareAddress(), mac) && matches(selector.PermanentAddress(), mac) &&
		matches(selector.KernelDriver(), linkDriver) && matches(selector.Bus(), linkBus) &&
		(selector.Physical() == nil || *selector.Physical())
}

// alias returns the name of the first LinkAliasConfig that selects the link.
func (n *Network) alias() string {
	cfg := n.sys.Config.Get()
	if cfg == nil {
		return ""
	}
	for _, alias := range cfg.NetworkLinkAliasConfigs() {
		var link networkpb.LinkStatusSpec
		if proto.ResourceSpecToProto(n.linkStatus(n.link), &link) != nil {
			continue
		}
		if ok, err := alias.LinkSelector().EvalBool(celenv.LinkLocator(), map[string]any{"link": &link}); err == nil && ok {
			return alias.Name()
		}
	}
	return ""
}
