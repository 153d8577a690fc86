package talos

import (
	"fmt"
	"net"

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

// linkDocuments sets the MTU of the link with that MAC. Any link document stops Talos's default DHCP,
// so DHCP is asked for again.
func linkDocuments(mac string, mtu int) ([]config.Document, error) {
	if mtu == 0 {
		return nil, nil
	}
	address, err := net.ParseMAC(mac)
	if err != nil {
		return nil, fmt.Errorf("find the link for network.mtu: %w", err)
	}
	alias := network.NewLinkAliasConfigV1Alpha1(linkAlias)
	alias.Selector.Match, err = cel.ParseBooleanExpression(fmt.Sprintf("mac(link.permanent_addr) == %q", address), celenv.LinkLocator())
	if err != nil {
		return nil, fmt.Errorf("select link %s: %w", address, err)
	}
	link := network.NewLinkConfigV1Alpha1(linkAlias)
	link.LinkUp = new(true)
	link.LinkMTU = uint32(mtu)
	return []config.Document{alias, link, network.NewDHCPv4ConfigV1Alpha1(linkAlias)}, nil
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
