package api

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	machineapi "github.com/siderolabs/talos/pkg/machinery/api/machine"
	"github.com/siderolabs/talos/pkg/machinery/config"
	"github.com/siderolabs/talos/pkg/machinery/config/configdiff"
	"github.com/siderolabs/talos/pkg/machinery/config/configloader"
	"github.com/siderolabs/talos/pkg/machinery/config/container"
	"github.com/siderolabs/talos/pkg/machinery/config/types/v1alpha1"
	"github.com/siderolabs/talos/pkg/machinery/constants"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

const (
	modeReboot   = machineapi.ApplyConfigurationRequest_REBOOT
	modeAuto     = machineapi.ApplyConfigurationRequest_AUTO
	modeNoReboot = machineapi.ApplyConfigurationRequest_NO_REBOOT
	modeStaged   = machineapi.ApplyConfigurationRequest_STAGED
	modeTry      = machineapi.ApplyConfigurationRequest_TRY
)

// ApplyConfiguration really reboots in the zero mode.
func (m *machineService) ApplyConfiguration(ctx context.Context, in *machineapi.ApplyConfigurationRequest) (*machineapi.ApplyConfigurationResponse, error) {
	m.applying.Lock()
	defer m.applying.Unlock()
	cfg, warnings, err := m.load(ctx, in.Data)
	if err != nil {
		m.sys.Record("config-refused", codes.InvalidArgument.String())
		return nil, status.Error(codes.InvalidArgument, err.Error())
	}
	reply := &machineapi.ApplyConfiguration{Mode: in.Mode, Warnings: warnings, ModeDetails: "Applied configuration without a reboot"}
	switch obstacle := canApplyLive(m.sys.Config.Get(), cfg); {
	case in.Mode == modeStaged:
		reply.ModeDetails = "Staged configuration to be applied after the next reboot"
	case in.Mode == modeReboot:
		reply.ModeDetails = "Applied configuration with a reboot"
	case in.Mode == modeAuto && obstacle != nil:
		reply.Mode, reply.ModeDetails = modeReboot, "Applied configuration with a reboot: "+obstacle.Error()
	case in.Mode == modeAuto:
		reply.Mode = modeNoReboot
	case obstacle != nil:
		m.sys.Record("config-refused", "needs a reboot")
		return nil, status.Error(codes.InvalidArgument, obstacle.Error())
	}

	if in.DryRun {
		var diff string
		if diff, err = configdiff.DiffToString(m.sys.Config.Get(), cfg); diff == "" {
			diff = "No changes."
		}
		reply.ModeDetails = fmt.Sprintf("Dry run summary:\n%s (skipped in dry-run).\nConfig diff:\n\n%s", reply.ModeDetails, diff)
	} else {
		err = m.commit(cfg, reply.Mode, in)
	}
	return &machineapi.ApplyConfigurationResponse{Messages: []*machineapi.ApplyConfiguration{reply}}, err
}

func (m *machineService) load(ctx context.Context, data []byte) (config.Provider, []string, error) {
	cfg, err := configloader.NewFromBytes(data)
	if err != nil {
		return nil, nil, err
	}
	if !cfg.CompleteForBoot() {
		return nil, nil, errors.New("the applied machine configuration doesn't contain v1alpha1 config, did you mean to patch the machine config instead?")
	}
	warnings, err := cfg.Validate(modeOf(m.sys))
	if err != nil {
		return nil, nil, err
	}
	more, err := validateAtRuntime(ctx, m.sys, cfg)
	return cfg, slices.Concat(warnings, more), err
}

func (m *machineService) commit(cfg config.Provider, mode machineapi.ApplyConfigurationRequest_Mode, in *machineapi.ApplyConfigurationRequest) error {
	if m.rollback != nil {
		m.rollback.Stop()
	}
	if mode == modeTry {
		previous, timeout := m.sys.Config.Get(), constants.ConfigTryTimeout
		if in.TryModeTimeout != nil {
			timeout = in.TryModeTimeout.AsDuration()
		}
		m.rollback = time.AfterFunc(timeout, func() { m.sys.Config.Set(previous) })
	} else if err := m.Host.SaveConfig(cfg); err != nil {
		return err
	}
	m.sys.Record("config-applied", mode.String())
	switch mode {
	case modeReboot:
		m.Host.Stop(Stop{Reboot: true})
	case modeNoReboot, modeTry:
		m.sys.Config.Set(cfg)
	}
	return nil
}

// canApplyLive fails if the configs differ in anything that is read only at boot. As in Talos, the
// error holds a diff, secrets and all.
func canApplyLive(current, next config.Provider) error {
	before, after := current.RawV1Alpha1().DeepCopy(), next.RawV1Alpha1().DeepCopy()
	clearLiveFields(before)
	clearLiveFields(after)
	if reflect.DeepEqual(before, after) {
		return nil
	}
	diff, err := configdiff.DiffToString(container.NewV1Alpha1(before), container.NewV1Alpha1(after))
	if err != nil {
		return fmt.Errorf("error calculating diff: %w", err)
	}
	return fmt.Errorf("this config change can't be applied in immediate mode\ndiff:\n%s", diff)
}

//nolint:staticcheck // deprecated fields still count
func clearLiveFields(cfg *v1alpha1.Config) {
	cfg.ConfigDebug, cfg.ClusterConfig = nil, nil
	m := cfg.MachineConfig
	m.MachineCA, m.MachineAcceptedCAs, m.MachineCertSANs, m.MachineTime, m.MachineInstall = nil, nil, nil, nil, nil
	m.MachineNetwork, m.MachineSysfs, m.MachineSysctls, m.MachineLogging, m.MachineKernel = nil, nil, nil, nil, nil
	m.MachineControlPlane, m.MachineKubelet, m.MachinePods, m.MachineSeccompProfiles = nil, nil, nil, nil
	m.MachineNodeAnnotations, m.MachineNodeLabels, m.MachineNodeTaints = nil, nil, nil
	m.MachineRegistries = v1alpha1.RegistriesConfig{}
	if f := m.MachineFeatures; f != nil {
		f.KubernetesTalosAPIAccessConfig, f.KubePrismSupport, f.HostDNSSupport, f.ImageCacheSupport = nil, nil, nil, nil
		f.FeatureNodeAddressSortAlgorithm = ""
	}
}
