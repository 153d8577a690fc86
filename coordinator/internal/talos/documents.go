package talos

import (
	"fmt"
	"net"
	"net/netip"
	"slices"

	"github.com/siderolabs/talos/pkg/machinery/cel"
	"github.com/siderolabs/talos/pkg/machinery/cel/celenv"
	"github.com/siderolabs/talos/pkg/machinery/config/config"
	"github.com/siderolabs/talos/pkg/machinery/config/types/block"
	"github.com/siderolabs/talos/pkg/machinery/config/types/network"
	"github.com/siderolabs/talos/pkg/machinery/nethelpers"

	"github.com/furrow-dev/furrow/coordinator/internal/spec"
)

// linkAlias is the config's name for the VM's one network interface.
const linkAlias = "net0"

func hostnameDocument(name string) config.Document {
	hostname := network.NewHostnameConfigV1Alpha1()
	hostname.ConfigAuto = new(nethelpers.AutoHostnameKindOff)
	hostname.ConfigHostname = name
	return hostname
}

func timeDocuments(servers []string) []config.Document {
	if len(servers) == 0 {
		return nil
	}
	sync := network.NewTimeSyncConfigV1Alpha1()
	sync.TimeNTP = &network.NTPConfig{Servers: servers}
	return []config.Document{sync}
}

func resolverDocuments(servers []netip.Addr) []config.Document {
	if len(servers) == 0 {
		return nil
	}
	resolver := network.NewResolverConfigV1Alpha1()
	for _, server := range servers {
		resolver.ResolverNameservers = append(resolver.ResolverNameservers, network.NameserverConfig{Address: network.Addr{Addr: server}})
	}
	return []config.Document{resolver}
}

// linkDocuments names the link with the node's MAC, if anything refers to it or a patch might, and sets it up.
func linkDocuments(s spec.Spec, n NodeConfig) ([]config.Document, error) {
	documents := addressDocuments(s.Network, n.Node.Address)
	if s.Network.VIPMode == spec.TalosVIP && n.Node.Role == spec.ControlPlane {
		vip := network.NewLayer2VIPConfigV1Alpha1(s.Network.VIP.String())
		vip.LinkName = linkAlias
		documents = append(documents, vip)
	}
	if len(documents) == 0 && !slices.ContainsFunc(s.Talos.Patches, func(p spec.Patch) bool { return p.AppliesTo(n.Node) }) {
		return nil, nil
	}
	mac, err := net.ParseMAC(n.MAC)
	if err != nil {
		return nil, fmt.Errorf("find the node's link: %w", err)
	}
	alias := network.NewLinkAliasConfigV1Alpha1(linkAlias)
	alias.Selector.Match, err = cel.ParseBooleanExpression(fmt.Sprintf("mac(link.permanent_addr) == %q", mac), celenv.LinkLocator())
	if err != nil {
		return nil, fmt.Errorf("select link %s: %w", mac, err)
	}
	return append([]config.Document{alias}, documents...), nil
}

// addressDocuments sets the MTU and the static address. Any link document stops Talos's default DHCP, so a node with
// no static address asks for it again.
func addressDocuments(n spec.Network, static netip.Prefix) []config.Document {
	if n.MTU == 0 && !static.IsValid() {
		return nil
	}
	link := network.NewLinkConfigV1Alpha1(linkAlias)
	link.LinkUp = new(true)
	link.LinkMTU = uint32(n.MTU)
	if !static.IsValid() {
		return []config.Document{link, network.NewDHCPv4ConfigV1Alpha1(linkAlias)}
	}
	link.LinkAddresses = []network.AddressConfig{{AddressAddress: static}}
	if n.Gateway.IsValid() {
		link.LinkRoutes = []network.RouteConfig{{RouteGateway: network.Addr{Addr: n.Gateway}}}
	}
	return []config.Document{link}
}

// volumeDocuments gives each data disk one partition that fills it.
func volumeDocuments(volumes []spec.Volume) ([]config.Document, error) {
	var documents []config.Document
	for _, volume := range volumes {
		if volume.Serial == "" {
			return nil, fmt.Errorf("volume %s has no disk serial", volume.Name)
		}
		match, err := cel.ParseBooleanExpression(fmt.Sprintf("disk.serial == %q && !system_disk", volume.Serial), celenv.DiskLocator())
		if err != nil {
			return nil, fmt.Errorf("select the disk of volume %s: %w", volume.Name, err)
		}
		document := block.NewUserVolumeConfigV1Alpha1()
		document.MetaName = volume.Name
		document.ProvisioningSpec = block.ProvisioningSpec{
			DiskSelectorSpec: block.DiskSelector{Match: match},
			// Talos demands a bound. This one fits the smallest disk that a cluster file can ask for.
			ProvisioningMinSize: block.MustByteSize("512MiB"),
			ProvisioningGrow:    new(true),
		}
		documents = append(documents, document)
	}
	return documents, nil
}
