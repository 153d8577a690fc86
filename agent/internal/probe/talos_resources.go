//go:build linux

package probe

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	cosi "github.com/cosi-project/runtime/api/v1alpha1"
	"github.com/siderolabs/talos/pkg/machinery/api/resource/definitions/block"
	"github.com/siderolabs/talos/pkg/machinery/api/resource/definitions/enums"
	"github.com/siderolabs/talos/pkg/machinery/api/resource/definitions/network"
	"github.com/siderolabs/talos/pkg/machinery/api/resource/definitions/runtime"
	timestatus "github.com/siderolabs/talos/pkg/machinery/api/resource/definitions/time"
	"google.golang.org/protobuf/proto"

	agentv1 "github.com/furrow-dev/furrow/protocol/furrow/agent/v1"
)

// talosKind is a COSI resource type. The agent decodes resources with Talos's published wire
// types, because the Go resource packages would bring a CEL interpreter onto every node.
type talosKind string

const (
	machineKind    talosKind = "MachineStatuses.runtime.talos.dev"
	timeKind       talosKind = "TimeStatuses.v1alpha1.talos.dev"
	serviceKind    talosKind = "Services.v1alpha1.talos.dev"
	volumeKind     talosKind = "VolumeStatuses.block.talos.dev"
	diskKind       talosKind = "Disks.block.talos.dev"
	systemDiskKind talosKind = "SystemDisks.block.talos.dev"
	resolverKind   talosKind = "ResolverStatuses.net.talos.dev"
	timeServerKind talosKind = "TimeServerStatuses.net.talos.dev"
)

func talosKinds() []talosKind {
	return []talosKind{machineKind, timeKind, serviceKind, volumeKind, diskKind, systemDiskKind, resolverKind, timeServerKind}
}

func (k talosKind) namespace() string {
	if k == resolverKind || k == timeServerKind {
		return "network"
	}
	return "runtime"
}

// talosResources mirrors the watched resources, by ID.
type talosResources struct {
	listed      map[talosKind]bool
	machines    map[string]*runtime.MachineStatusSpec
	times       map[string]*timestatus.StatusSpec
	volumes     map[string]*block.VolumeStatusSpec
	disks       map[string]*block.DiskSpec
	systemDisks map[string]*block.SystemDiskSpec
	resolvers   map[string]*network.ResolverStatusSpec
	timeServers map[string]*network.TimeServerStatusSpec
}

func newTalosResources() *talosResources { return &talosResources{listed: map[talosKind]bool{}} }

// complete reports whether every kind has been listed. Before that, a volume could lack its disk.
func (r *talosResources) complete() bool { return len(r.listed) == len(talosKinds()) }

func (r *talosResources) apply(event talosEvent) error {
	switch event.GetEventType() {
	case cosi.EventType_BOOTSTRAPPED:
		r.listed[event.kind] = true
		return nil
	case cosi.EventType_ERRORED:
		return fmt.Errorf("watch %s: %s", event.kind, event.GetError())
	case cosi.EventType_NOOP:
		return nil
	}
	switch event.kind {
	case machineKind:
		return mirror(&r.machines, &runtime.MachineStatusSpec{}, event)
	case timeKind:
		return mirror(&r.times, &timestatus.StatusSpec{}, event)
	case volumeKind:
		return mirror(&r.volumes, &block.VolumeStatusSpec{}, event)
	case diskKind:
		return mirror(&r.disks, &block.DiskSpec{}, event)
	case systemDiskKind:
		return mirror(&r.systemDisks, &block.SystemDiskSpec{}, event)
	case resolverKind:
		return mirror(&r.resolvers, &network.ResolverStatusSpec{}, event)
	case timeServerKind:
		return mirror(&r.timeServers, &network.TimeServerStatusSpec{}, event)
	}
	return nil
}

// mirror applies the event to specs, decoding into the empty spec.
func mirror[S proto.Message](specs *map[string]S, spec S, event talosEvent) error {
	id := event.GetResource().GetMetadata().GetId()
	if event.GetEventType() == cosi.EventType_DESTROYED {
		delete(*specs, id)
		return nil
	}
	if err := proto.Unmarshal(event.GetResource().GetSpec().GetProtoSpec(), spec); err != nil {
		return fmt.Errorf("decode %s %s: %w", event.kind, id, err)
	}
	if *specs == nil {
		*specs = map[string]S{}
	}
	(*specs)[id] = spec
	return nil
}

func (r *talosResources) describe() *agentv1.Talos {
	section := &agentv1.Talos{
		TimeSynced:       r.times["node"].GetSynced(),
		TimeSyncDisabled: r.times["node"].GetSyncDisabled(),
		TimeServers:      r.timeServers["timeservers"].GetNtpServers(),
	}
	if stage := r.machines["machine"].GetStage(); stage != enums.RuntimeMachineStage_MACHINE_STAGE_UNKNOWN {
		section.Stage = enumWords(stage, "MACHINE_STAGE_")
	}
	for _, server := range r.resolvers["resolvers"].GetDnsServers() {
		var address netip.Addr
		if address.UnmarshalBinary(server.GetIp()) == nil && address.IsValid() {
			section.Resolvers = append(section.Resolvers, address.String())
		}
	}
	for _, id := range slices.Sorted(maps.Keys(r.volumes)) {
		if id == ephemeralID || strings.HasPrefix(id, userVolumePrefix) {
			section.Volumes = append(section.Volumes, r.describeVolume(id))
		}
	}
	return section
}

func (r *talosResources) describeVolume(id string) *agentv1.Volume {
	spec := r.volumes[id]
	volume := &agentv1.Volume{
		Id:     id,
		Phase:  enumWords(spec.GetPhase(), "VOLUME_PHASE_"),
		Error:  text(spec.GetErrorMessage()),
		Device: spec.GetLocation(),
		// A directory volume has no device of its own.
		OnSystemDisk: spec.GetType() == enums.BlockVolumeType_VOLUME_TYPE_DIRECTORY,
	}
	device := cmp.Or(spec.GetParentLocation(), spec.GetLocation())
	if device == "" {
		return volume
	}
	volume.OnSystemDisk = device == r.systemDisks["system-disk"].GetDevPath()
	for _, disk := range r.disks {
		if disk.GetDevPath() == device {
			volume.DiskSerial = disk.GetSerial()
		}
	}
	return volume
}

// enumWords gives the spelling that talosctl shows: MACHINE_STAGE_SHUTTING_DOWN is "shutting down".
func enumWords(value fmt.Stringer, prefix string) string {
	return strings.ReplaceAll(strings.ToLower(strings.TrimPrefix(value.String(), prefix)), "_", " ")
}
