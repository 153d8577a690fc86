package situation

import (
	"fmt"

	"github.com/furrow-dev/furrow/coordinator/internal/spec"
	"github.com/furrow-dev/furrow/harvester"
)

// Machine is the hardware that the spec and the record ask for. Situation.Machine adds its addressing.
func (n Node) Machine() harvester.Machine {
	m := harvester.Machine{
		Name: n.Name, Pool: string(n.Role),
		Incarnation: n.Record.Incarnation, UUID: n.Record.UUID, MAC: n.Record.MAC,
		CPU: n.CPU, MemoryMiB: n.MemoryMB, RootGiB: n.DiskGB, Returning: n.Record.Returning,
	}
	if n.Role == spec.Worker && n.Pool != "" {
		m.Pool = n.Pool
	}
	for _, volume := range n.Volumes {
		m.Disks = append(m.Disks, harvester.Disk{Serial: volume.Serial, SizeGiB: volume.SizeGB, StorageClass: volume.StorageClass})
	}
	return m
}

// Machine is the VM to be made for a node.
func (s *Situation) Machine(n Node) harvester.Machine {
	m, network := n.Machine(), s.Spec.Network
	m.ManagedDHCP = network.Addressing == spec.ManagedDHCP
	if network.Addressing == spec.Static {
		m.Static = &harvester.StaticAddress{Address: n.Node.Address, Gateway: network.Gateway, DNSServers: network.DNSServers, MTU: network.MTU}
	}
	return m
}

// VMImage is the image that new VMs are made from: the one that the spec names, or else FactoryImage.
func VMImage(s spec.Spec) harvester.ImageSource {
	if name := s.ProviderConfig.Harvester.ImageName; name != "" {
		return harvester.ImageSource{Reference: name}
	}
	return FactoryImage(s)
}

// FactoryImage is the Image Factory's disk image that suits the spec.
func FactoryImage(s spec.Spec) harvester.ImageSource {
	platform := harvester.Metal
	if s.Network.Addressing == spec.Static {
		platform = harvester.NoCloud
	}
	return harvester.FactoryImage(s.ProviderConfig.Harvester.Namespace, s.Talos.Version, s.Talos.Schematic, platform)
}

// IgnoresAddress reports whether the image is known not to read the static address that the spec gives.
func (s *Situation) IgnoresAddress(image harvester.Image) bool {
	return s.Spec.Network.Addressing == spec.Static && image.Platform() == harvester.Metal
}

// DHCPProblem says why Harvester's managed DHCP cannot serve the VMs that are to be made, and what to
// do. Both are empty when it can, or is not asked to.
func (s *Situation) DHCPProblem(d harvester.ManagedDHCP) (problem, remedy string) {
	network := s.Spec.ProviderConfig.Harvester.NetworkName
	switch {
	case !d.Known:
		return "", ""
	case d.AddonOff:
		return "the addon " + harvester.DHCPAddon + " is not enabled",
			"Install and enable it in Harvester, and create an IPPool for " + network + "."
	case d.Pool == "":
		return network + " has no IPPool", "Create one in network.harvesterhci.io, with " + network + " as its networkName."
	case d.Paused:
		return "IPPool " + d.Pool + " is paused", "Set its spec.paused to false."
	case !d.Ready:
		return "the DHCP server of IPPool " + d.Pool + " is not ready", "Look at the pool's conditions, and at its agent's pod in harvester-system."
	case d.Available < d.Needed:
		return fmt.Sprintf("IPPool %s has %d free addresses, and the new VMs need %d", d.Pool, d.Available, d.Needed),
			"Delete VMs that hold its addresses, or make a larger pool."
	}
	const apart = " in the cluster file, or make the pool anew with it under exclude."
	if vip := s.Spec.Network.VIP; d.Uses(vip) {
		return fmt.Sprintf("IPPool %s (%s to %s) uses the VIP, %s", d.Pool, d.Start, d.End, vip), "Choose another network.vip" + apart
	}
	for _, address := range s.Spec.Network.LoadBalancerPool.First(1 << 16) {
		if d.Uses(address) {
			return fmt.Sprintf("IPPool %s (%s to %s) uses %s, a load balancer address", d.Pool, d.Start, d.End, address),
				"Choose another network.loadBalancerPool" + apart
		}
	}
	return "", ""
}
