package node

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/google/uuid"
	machineapi "github.com/siderolabs/talos/pkg/machinery/api/machine"
	"github.com/siderolabs/talos/pkg/machinery/config"
	"github.com/siderolabs/talos/pkg/machinery/extensions"
	configres "github.com/siderolabs/talos/pkg/machinery/resources/config"
	"github.com/siderolabs/talos/pkg/machinery/resources/hardware"
	"github.com/siderolabs/talos/pkg/machinery/resources/runtime"

	"github.com/furrow-dev/furrow/e2e/internal/faults"
	"github.com/furrow-dev/furrow/e2e/internal/talos/system"
)

func (n *node) reportStatus(ctx context.Context) {
	system.Follow(ctx, n.sys, func() (runtime.MachineStatusSpec, bool) { return machineStatus(n.sys), true }, func(_ context.Context, spec runtime.MachineStatusSpec) {
		status := runtime.NewMachineStatus()
		*status.TypedSpec() = spec
		n.sys.Resources.Put(status)

		event := &machineapi.MachineStatusEvent{
			Stage: machineapi.MachineStatusEvent_MachineStage(spec.Stage), Status: &machineapi.MachineStatusEvent_MachineStatus{Ready: spec.Status.Ready},
		}
		for _, unmet := range spec.Status.UnmetConditions {
			event.Status.UnmetConditions = append(event.Status.UnmetConditions,
				&machineapi.MachineStatusEvent_MachineStatus_UnmetCondition{Name: unmet.Name, Reason: unmet.Reason})
		}
		n.sys.Journal.Publish("", event)
	})
}

// machineStatus is ready in every stage that has no checks, maintenance included.
func machineStatus(sys *system.System) runtime.MachineStatusSpec {
	spec := runtime.MachineStatusSpec{Stage: sys.Stage.Get()}
	check := func(name, problem string) {
		if problem != "" {
			spec.Status.UnmetConditions = append(spec.Status.UnmetConditions, runtime.UnmetCondition{Name: name, Reason: problem})
		}
	}
	if spec.Stage == runtime.MachineStageBooting || spec.Stage == runtime.MachineStageRunning {
		if !sys.TimeSynced.Get() {
			check("time", "time is not synced")
		}
		if !sys.Network().Met() {
			check("network", "waiting on: address, connectivity")
		}
		check("services", serviceProblems(sys))
		check("staticPods", sys.PodProblems.Get())
		check("nodeReady", sys.NodeProblem.Get())
	}
	spec.Status.Ready = len(spec.Status.UnmetConditions) == 0
	return spec
}

func serviceProblems(sys *system.System) string {
	var problems, running []string
	for _, service := range sys.Services() {
		if status := service.Status(); status.Running {
			running = append(running, service.ID)
			if !status.Unknown && !status.Healthy {
				problems = append(problems, service.ID+" not healthy")
			}
		}
	}
	required := []string{"apid", "machined", "kubelet"}
	if sys.IsControlPlane() {
		required = append(required, "etcd", "trustd")
	}
	for _, id := range required {
		if !slices.Contains(running, id) {
			problems = append(problems, id+" not running")
		}
	}
	return strings.Join(problems, ", ")
}

func (n *node) reportConfig(ctx context.Context) {
	system.Follow(ctx, n.sys, func() (config.Provider, bool) { return n.sys.Config.Get(), true }, func(_ context.Context, cfg config.Provider) {
		kind := configres.NewMachineType()
		if cfg != nil {
			kind.SetMachineType(cfg.Machine().Type())
			n.sys.Resources.Put(configres.NewMachineConfig(cfg))
		}
		n.sys.Resources.Put(kind)
	})
}

// reportMachine reports the firmware and the image, both of which faults can change.
func (n *node) reportMachine(ctx context.Context) {
	image := n.sys.Machine.Image
	version, platform := runtime.NewVersion(), runtime.NewPlatformMetadataSpec(runtime.NamespaceName, runtime.PlatformMetadataID)
	version.TypedSpec().Version, platform.TypedSpec().Platform = image.TalosVersion, n.sys.Platform()
	n.sys.Resources.Put(version, platform)

	system.Follow(ctx, n.sys, func() (faults.Set, bool) { return n.sys.Faults.Get(), true }, func(context.Context, faults.Set) {
		n.sys.Resources.Put(systemInformation(n.sys))
		var statuses []*runtime.ExtensionStatus
		add := func(name, version string) {
			status := runtime.NewExtensionStatus(runtime.NamespaceName, strconv.Itoa(len(statuses)))
			*status.TypedSpec() = extensions.Layer{Image: status.Metadata().ID() + ".sqsh", Metadata: extensions.Metadata{Name: name, Version: version}}
			statuses = append(statuses, status)
		}
		for _, name := range n.sys.Extensions() {
			add(name, system.ExtensionVersion(name))
		}
		if image.Schematic != "" {
			add("schematic", image.Schematic)
		}
		system.Replace(n.sys.Resources, statuses)
	})
}

func systemInformation(sys *system.System) *hardware.SystemInformation {
	information := hardware.NewSystemInformation(hardware.SystemInformationID)
	spec := information.TypedSpec()
	*spec = hardware.SystemInformationSpec{
		Manufacturer: "KubeVirt", ProductName: "None", WakeUpType: "Power Switch", UUID: sys.Machine.UUID, SerialNumber: sys.Machine.Serial,
	}
	if sys.Faulted(faults.WrongUUID) {
		spec.UUID = uuid.NewSHA1(uuid.Nil, []byte(spec.UUID)).String()
		spec.SerialNumber = uuid.NewSHA1(uuid.Nil, []byte(spec.UUID)).String()
	}
	if id, err := uuid.Parse(spec.UUID); err == nil && sys.Faulted(faults.UUIDByteSwapped) {
		slices.Reverse(id[0:4])
		slices.Reverse(id[4:6])
		slices.Reverse(id[6:8])
		spec.UUID = id.String()
	}
	return information
}
