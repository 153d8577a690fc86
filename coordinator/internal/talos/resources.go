package talos

import (
	"cmp"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/cosi-project/runtime/pkg/resource"
	"github.com/siderolabs/talos/pkg/machinery/constants"
	"github.com/siderolabs/talos/pkg/machinery/resources/block"
	configres "github.com/siderolabs/talos/pkg/machinery/resources/config"
	"github.com/siderolabs/talos/pkg/machinery/resources/hardware"
	"github.com/siderolabs/talos/pkg/machinery/resources/network"
	"github.com/siderolabs/talos/pkg/machinery/resources/runtime"
	timeres "github.com/siderolabs/talos/pkg/machinery/resources/time"
	"github.com/siderolabs/talos/pkg/machinery/resources/v1alpha1"

	"github.com/furrow-dev/furrow/coordinator/internal/snapshot"
)

const stageMaintenance = "maintenance"

func notInMaintenance(stage string) string {
	return "its maintenance service answers, but its stage is " + cmp.Or(stage, "unknown")
}

func kind(namespace resource.Namespace, t resource.Type) resource.Metadata {
	return resource.NewMetadata(namespace, t, "", resource.VersionUndefined)
}

// identityKinds say which machine a node is, and in which stage.
func identityKinds() []resource.Metadata {
	return []resource.Metadata{
		kind(hardware.NamespaceName, hardware.SystemInformationType),
		kind(network.NamespaceName, network.LinkStatusType),
		kind(network.NamespaceName, network.AddressStatusType),
		kind(runtime.NamespaceName, runtime.MachineStatusType),
	}
}

// detailKinds are the rest of what describe reads.
func detailKinds(access snapshot.TalosAccess) []resource.Metadata {
	kinds := []resource.Metadata{
		kind(runtime.NamespaceName, runtime.VersionType),
		kind(runtime.NamespaceName, runtime.ExtensionStatusType),
		kind(v1alpha1.NamespaceName, v1alpha1.ServiceType),
		kind(v1alpha1.NamespaceName, timeres.StatusType),
		kind(network.NamespaceName, network.ResolverStatusType),
		kind(network.NamespaceName, network.TimeServerStatusType),
		kind(block.NamespaceName, block.SystemDiskType),
		kind(block.NamespaceName, block.DiskType),
		kind(block.NamespaceName, block.VolumeStatusType),
		kind(block.NamespaceName, block.MountStatusType),
	}
	if access == snapshot.TalosOurs {
		kinds = append(kinds, kind(configres.NamespaceName, configres.MachineConfigType))
	}
	return kinds
}

// resources is a copy of some of a node's COSI state.
type resources map[resource.Type]map[resource.ID]resource.Resource

// all returns the resources of a type, ordered by ID.
func all[T resource.Resource](r resources, t resource.Type) []T {
	var found []T
	for _, id := range slices.Sorted(maps.Keys(r[t])) {
		if typed, ok := r[t][id].(T); ok {
			found = append(found, typed)
		}
	}
	return found
}

// describe returns what the resources say of the node. Of a machine that is not the target it gives
// only the identity, so that no step takes its state for the target's.
func (r resources) describe(t Target) snapshot.Talos {
	var node snapshot.Talos
	for _, system := range all[*hardware.SystemInformation](r, hardware.SystemInformationType) {
		node.UUID = system.TypedSpec().UUID
	}
	links := r.links(t.mac())
	for _, link := range links {
		if link.MAC != "" {
			node.MACs = append(node.MACs, link.MAC)
		}
	}
	if node.Identity = t.compare(node.UUID, node.MACs); node.Identity == snapshot.IdentityMismatch {
		return node
	}
	node.Links, node.Stage = links, r.stage()
	r.describeSoftware(&node)
	r.describeTime(&node.System)
	r.describeStorage(&node)
	return node
}

// stage is empty when unknown.
func (r resources) stage() string {
	for _, status := range all[*runtime.MachineStatus](r, runtime.MachineStatusType) {
		if stage := status.TypedSpec().Stage; stage != runtime.MachineStageUnknown {
			return stage.String()
		}
	}
	return ""
}

// links leaves out the virtual links that have no address of note: there is one for each pod.
func (r resources) links(mac string) []snapshot.Link {
	addresses := map[string][]netip.Prefix{}
	for _, address := range all[*network.AddressStatus](r, network.AddressStatusType) {
		s := address.TypedSpec()
		addresses[s.LinkName] = append(addresses[s.LinkName], s.Address)
	}
	var links []snapshot.Link
	for _, status := range all[*network.LinkStatus](r, network.LinkStatusType) {
		s, name := status.TypedSpec(), status.Metadata().ID()
		link := snapshot.Link{Name: name, Up: s.LinkState, MTU: int(s.MTU), Addresses: addresses[name]}
		if slices.ContainsFunc(s.HardwareAddr, func(b byte) bool { return b != 0 }) {
			link.MAC = s.HardwareAddr.String()
		}
		addressed := slices.ContainsFunc(link.Addresses, func(p netip.Prefix) bool { return p.Addr().IsGlobalUnicast() })
		if s.Physical() || addressed || (mac != "" && link.MAC == mac) {
			links = append(links, link)
		}
	}
	return links
}

func (r resources) describeSoftware(node *snapshot.Talos) {
	for _, version := range all[*runtime.Version](r, runtime.VersionType) {
		node.Version = version.TypedSpec().Version
	}
	for _, extension := range all[*runtime.ExtensionStatus](r, runtime.ExtensionStatusType) {
		if about := extension.TypedSpec().Metadata; about.Name == "schematic" {
			node.Schematic = about.Version
		} else {
			node.Extensions = append(node.Extensions, about.Name)
		}
	}
	slices.Sort(node.Extensions)
	for _, service := range all[*v1alpha1.Service](r, v1alpha1.ServiceType) {
		if s := service.TypedSpec(); s.Running {
			if node.Services == nil {
				node.Services = map[string]snapshot.Service{}
			}
			node.Services[service.Metadata().ID()] = snapshot.Service{State: stateRunning, Healthy: s.Healthy}
		}
	}
	if active, ok := r[configres.MachineConfigType][configres.ActiveID].(*configres.MachineConfig); ok {
		node.Mirrors = mirrorEndpoints(active.Provider().Documents())
		node.PodImages = podImages(active.Provider())
	}
}

func (r resources) describeTime(system *snapshot.System) {
	for _, status := range all[*timeres.Status](r, timeres.StatusType) {
		system.TimeSynced = status.TypedSpec().Synced
	}
	for _, status := range all[*network.TimeServerStatus](r, network.TimeServerStatusType) {
		system.TimeServers = append(system.TimeServers, status.TypedSpec().NTPServers...)
	}
	for _, status := range all[*network.ResolverStatus](r, network.ResolverStatusType) {
		for _, server := range status.TypedSpec().DNSServers {
			system.Resolvers = append(system.Resolvers, server.String())
		}
	}
}

func (r resources) describeStorage(node *snapshot.Talos) {
	for _, disk := range all[*block.SystemDisk](r, block.SystemDiskType) {
		node.SystemDisk = disk.TypedSpec().DevPath
	}
	serials := map[string]string{}
	for _, disk := range all[*block.Disk](r, block.DiskType) {
		serials[disk.TypedSpec().DevPath] = disk.TypedSpec().Serial
	}
	for _, status := range all[*block.VolumeStatus](r, block.VolumeStatusType) {
		s, id := status.TypedSpec(), status.Metadata().ID()
		if id != constants.EphemeralPartitionLabel && !strings.HasPrefix(id, constants.UserVolumePrefix) {
			continue
		}
		disk := cmp.Or(s.ParentLocation, s.Location)
		volume := snapshot.Volume{
			ID: id, Phase: s.Phase.String(), Error: s.ErrorMessage, Device: s.Location,
			DiskSerial: serials[disk], OnSystemDisk: disk != "" && disk == node.SystemDisk,
		}
		if mount, ok := r[block.MountStatusType][id].(*block.MountStatus); ok {
			volume.MountPath = mount.TypedSpec().Target
		}
		node.Volumes = append(node.Volumes, volume)
	}
}
