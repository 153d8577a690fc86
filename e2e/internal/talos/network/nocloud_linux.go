package network

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"slices"
	"strings"

	"github.com/vishvananda/netlink"
	"go.yaml.in/yaml/v3"

	"github.com/furrow-dev/furrow/e2e/internal/machine"
)

// platformSettings is what the platform says of the network. DHCP and the config both outrank it.
type platformSettings struct {
	// Configured holds if it names the machine's link, which then has no DHCP by default.
	Configured bool
	Link       linkSettings
	Hostname   string
	Resolvers  []netip.Addr
}

// cloudNetwork is the part of cloud-init's network-config, of version 1 or 2, that is about plain links.
type cloudNetwork struct {
	Network   *cloudNetwork
	Version   int
	Config    []cloudEntry
	Ethernets map[string]cloudEthernet
}

type cloudEntry struct {
	Type, Name string
	MAC        string `yaml:"mac_address"`
	MTU        int
	Address    []netip.Addr
	Subnets    []struct{ Type, Address, Netmask, Gateway string }
}

type cloudEthernet struct {
	Match       struct{ MACAddress string }
	DHCP4       bool
	MTU         int
	Addresses   []netip.Prefix
	Gateway4    netip.Addr
	Nameservers struct{ Addresses []netip.Addr }
	Routes      []struct {
		To  string
		Via netip.Addr
	}
}

// NameLink gives the machine's link the name that it has on its platform, and returns that name.
func NameLink(vm machine.Machine) (string, error) {
	const name = "eth0"
	if vm.Image.Platform != "nocloud" || vm.Link == name {
		return vm.Link, nil
	}
	link, err := netlink.LinkByName(vm.Link)
	if err == nil {
		err = netlink.LinkSetName(link, name)
	}
	if err != nil {
		return "", fmt.Errorf("rename %s: %w", vm.Link, err)
	}
	return name, nil
}

// readPlatform reads the cidata volume, which only nocloud does. After an error none of it applies.
func readPlatform(vm machine.Machine) (platformSettings, error) {
	text, found := vm.CIData["network-config"]
	if vm.Image.Platform != "nocloud" || !found {
		return platformSettings{}, nil
	}
	var document cloudNetwork
	if err := yaml.Unmarshal([]byte(text), &document); err != nil {
		return platformSettings{}, fmt.Errorf("failed to decode network configuration: %w", err)
	}
	document = *cmp.Or(document.Network, &document)
	if document.Version != 1 && document.Version != 2 {
		return platformSettings{}, fmt.Errorf("network-config metadata version=%d is not supported", document.Version)
	}
	var names struct {
		Hostname string
		Local    string `yaml:"local-hostname"`
	}
	_ = yaml.Unmarshal([]byte(vm.CIData["meta-data"]), &names) // Talos too goes on without
	settings := platformSettings{Hostname: cmp.Or(names.Hostname, names.Local)}

	ours := func(name, mac string) bool { return name == vm.Link || strings.EqualFold(mac, vm.MAC) }
	var err error
	if document.Version == 1 {
		for _, entry := range document.Config {
			err = errors.Join(err, settings.addEntry(entry, ours(entry.Name, entry.MAC)))
		}
	} else {
		for _, name := range slices.Sorted(maps.Keys(document.Ethernets)) {
			ethernet := document.Ethernets[name]
			err = errors.Join(err, settings.addEthernet(ethernet, ours(name, ethernet.Match.MACAddress)))
		}
	}
	if err != nil {
		return platformSettings{}, err
	}
	return settings, nil
}

func (s *platformSettings) addEthernet(ethernet cloudEthernet, ours bool) error {
	if s.Resolvers = append(s.Resolvers, ethernet.Nameservers.Addresses...); !ours {
		return nil
	}
	s.Configured, s.Link = true, linkSettings{DHCP: ethernet.DHCP4, MTU: ethernet.MTU, Addresses: ethernet.Addresses}
	if ethernet.Gateway4.IsValid() {
		s.Link.Routes = append(s.Link.Routes, route{Gateway: ethernet.Gateway4})
	}
	for _, r := range ethernet.Routes {
		destination, err := netip.ParsePrefix(r.To)
		if err != nil && r.To != "default" {
			return fmt.Errorf("failed to parse route destination: %w", err)
		}
		s.Link.Routes = append(s.Link.Routes, route{destination, r.Via})
	}
	return nil
}

func (s *platformSettings) addEntry(entry cloudEntry, ours bool) error {
	if entry.Type == "nameserver" {
		s.Resolvers = entry.Address
	}
	if entry.Type != "physical" || !ours {
		return nil
	}
	s.Configured, s.Link.MTU = true, entry.MTU
	for _, subnet := range entry.Subnets {
		if s.Link.DHCP = s.Link.DHCP || subnet.Type == "dhcp" || subnet.Type == "dhcp4"; subnet.Type != "static" {
			continue
		}
		if bits, size := net.IPMask(net.ParseIP(subnet.Netmask).To4()).Size(); size > 0 && !strings.Contains(subnet.Address, "/") {
			subnet.Address += fmt.Sprint("/", bits)
		}
		address, err := netip.ParsePrefix(subnet.Address)
		var gateway netip.Addr
		if err = errors.Join(err, gateway.UnmarshalText([]byte(subnet.Gateway))); err != nil {
			return err
		}
		if s.Link.Addresses = append(s.Link.Addresses, address); gateway.IsValid() {
			s.Link.Routes = append(s.Link.Routes, route{Gateway: gateway})
		}
	}
	return nil
}
