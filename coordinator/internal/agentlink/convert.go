package agentlink

import (
	"cmp"
	"slices"

	"github.com/furrow-dev/furrow/coordinator/internal/snapshot"
	"github.com/furrow-dev/furrow/protocol"
	agentv1 "github.com/furrow-dev/furrow/protocol/furrow/agent/v1"
)

// sections is what one stream has reported so far, converted and bounded. A section is replaced
// whole and never changed in place, so published reports can share it.
type sections struct {
	// plain lacks what mounts and paths add to its volumes and peers.
	plain     snapshot.Report
	talosRead bool
	mounts    []snapshot.Volume
	paths     map[string]int
}

func (s *sections) merge(changes *agentv1.Report, clock clock) {
	if build := changes.GetBuild(); build != nil {
		s.plain.Version = clean(build.GetVersion(), maxName)
	}
	if talos := changes.GetTalos(); talos != nil {
		s.mergeTalos(talos)
	}
	if network := changes.GetNetwork(); network != nil {
		s.plain.Links = convertAll(network.GetLinks(), maxLinks, convertLink)
		s.plain.Routes = convertAll(network.GetRoutes(), maxRoutes, convertRoute)
	}
	if mounts := changes.GetMounts(); mounts != nil {
		s.mounts = convertAll(mounts.GetMounts(), maxVolumes, convertMount)
	}
	if arp := changes.GetArp(); arp != nil {
		s.plain.ARP = convertAll(arp.GetProbes(), protocol.MaxProbeAddresses, clock.convertARP)
	}
	if peers := changes.GetPeers(); peers != nil {
		s.plain.GossipError = clean(peers.GetError(), maxMessage)
		s.plain.Peers = convertAll(peers.GetPeers(), protocol.MaxPeers, convertPeer)
	}
	if paths := changes.GetPaths(); paths != nil {
		s.paths = map[string]int{}
		for _, path := range paths.GetPaths()[:min(len(paths.GetPaths()), protocol.MaxPeers)] {
			s.paths[clean(path.GetPeer(), maxName)] = int(min(path.GetMtu(), maxMTU))
		}
	}
	if dns := changes.GetDns(); dns != nil {
		s.plain.DNS = convertAll(dns.GetServers(), maxServers, convertServer)
	}
	if ntp := changes.GetNtp(); ntp != nil {
		s.plain.NTP = convertAll(ntp.GetServers(), maxServers, convertServer)
	}
}

func (s *sections) mergeTalos(talos *agentv1.Talos) {
	s.talosRead, s.plain.TalosError = true, clean(talos.GetError(), maxMessage)
	s.plain.System = snapshot.System{Links: s.plain.Links}
	if talos.GetError() != "" {
		return
	}
	s.plain.Stage = clean(talos.GetStage(), maxName)
	s.plain.TimeSynced = talos.GetTimeSynced()
	s.plain.Volumes = convertAll(talos.GetVolumes(), maxVolumes, convertVolume)
	s.plain.Resolvers = convertAll(talos.GetResolvers(), maxServers, convertName)
	s.plain.TimeServers = convertAll(talos.GetTimeServers(), maxServers, convertName)
	s.plain.Services = map[string]snapshot.Service{}
	for _, service := range talos.GetServices()[:min(len(talos.GetServices()), maxServices)] {
		s.plain.Services[clean(service.GetName(), maxName)] = snapshot.Service{
			State:     clean(service.GetState(), maxName),
			Healthy:   service.GetHealthy(),
			LastEvent: clean(service.GetLastEvent(), maxMessage),
		}
	}
}

// report joins the sections. A volume is mounted only if the kernel says so, whatever Talos says.
func (s *sections) report() snapshot.Report {
	report := s.plain
	if !s.talosRead {
		report.TalosError = "the agent has not read the Talos API yet"
	}
	report.Volumes, report.Peers = slices.Clone(report.Volumes), slices.Clone(report.Peers)
	for i := range report.Volumes {
		volume := &report.Volumes[i]
		if mount, ok := (snapshot.System{Volumes: s.mounts}).Volume(volume.ID); ok {
			volume.Error = cmp.Or(volume.Error, mount.Error)
			volume.MountPath, volume.ReadOnly, volume.SyncLatency = mount.MountPath, mount.ReadOnly, mount.SyncLatency
			volume.SizeBytes, volume.FreeBytes = mount.SizeBytes, mount.FreeBytes
		}
	}
	for i := range report.Peers {
		report.Peers[i].PathMTU = s.paths[report.Peers[i].Name]
	}
	return report
}

func convertVolume(volume *agentv1.Volume) (snapshot.Volume, bool) {
	return snapshot.Volume{
		ID:           clean(volume.GetId(), maxName),
		Phase:        clean(volume.GetPhase(), maxName),
		Error:        clean(volume.GetError(), maxMessage),
		Device:       clean(volume.GetDevice(), maxName),
		DiskSerial:   clean(volume.GetDiskSerial(), maxName),
		OnSystemDisk: volume.GetOnSystemDisk(),
	}, volume.GetId() != ""
}

func convertMount(mount *agentv1.Mount) (snapshot.Volume, bool) {
	return snapshot.Volume{
		ID:          clean(mount.GetVolumeId(), maxName),
		Error:       clean(mount.GetError(), maxMessage),
		MountPath:   clean(mount.GetPath(), maxName),
		ReadOnly:    mount.GetReadOnly(),
		SizeBytes:   mount.GetSizeBytes(),
		FreeBytes:   min(mount.GetFreeBytes(), mount.GetSizeBytes()),
		SyncLatency: max(mount.GetSyncLatency().AsDuration(), 0),
	}, mount.GetVolumeId() != ""
}

func convertLink(link *agentv1.Link) (snapshot.Link, bool) {
	mac, _ := convertMAC(link.GetMac())
	return snapshot.Link{
		Name:      clean(link.GetName(), maxName),
		MAC:       mac,
		Up:        link.GetUp(),
		MTU:       int(min(link.GetMtu(), maxMTU)),
		Addresses: convertAll(link.GetPrefixes(), maxPrefixes, convertPrefix),
	}, link.GetName() != ""
}

func convertRoute(route *agentv1.Route) (snapshot.Route, bool) {
	destination, ok := convertPrefix(route.GetDestination())
	gateway, _ := convertAddress(route.GetGateway())
	return snapshot.Route{Destination: destination, Gateway: gateway, Link: clean(route.GetLink(), maxName)}, ok
}

func (c clock) convertARP(probe *agentv1.ArpProbe) (snapshot.ARPProbe, bool) {
	address, ok := convertAddress(probe.GetAddress())
	converted := snapshot.ARPProbe{
		Address:        address,
		MACs:           convertAll(probe.GetMacs(), maxMACs, convertMAC),
		Error:          clean(probe.GetError(), maxMessage),
		ListeningSince: c.at(probe.GetListeningSince()),
	}
	// An answer that cannot be read must not pass for silence.
	if len(converted.MACs) == 0 && len(probe.GetMacs()) > 0 {
		converted.Error = "the agent reported a malformed MAC"
	}
	if mac, ok := convertMAC(probe.GetAnnouncedBy()); ok {
		converted.AnnouncedBy, converted.AnnouncedAt = mac, c.at(probe.GetAnnouncedAt())
	}
	return converted, ok
}

func convertPeer(peer *agentv1.Peer) (snapshot.Peer, bool) {
	name, ok := convertName(peer.GetName())
	return snapshot.Peer{Name: name, Alive: peer.GetAlive(), Claims: convertAll(peer.GetClaims(), maxClaims, convertAddress)}, ok
}

func convertServer(server *agentv1.Server) (snapshot.Probe, bool) {
	name, ok := convertName(server.GetAddress())
	return snapshot.Probe{Server: name, Error: clean(server.GetError(), maxMessage)}, ok
}
