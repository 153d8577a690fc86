package api

import (
	"context"
	"crypto/tls"
	"fmt"
	"slices"
	"strings"
	"time"

	machineapi "github.com/siderolabs/talos/pkg/machinery/api/machine"
	"github.com/siderolabs/talos/pkg/machinery/compatibility"
	"github.com/siderolabs/talos/pkg/machinery/config"
	"github.com/siderolabs/talos/pkg/machinery/config/configloader"
	"github.com/siderolabs/talos/pkg/machinery/config/types/v1alpha1"
	"github.com/siderolabs/talos/pkg/machinery/constants"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/furrow-dev/furrow/e2e/internal/faults"
	"github.com/furrow-dev/furrow/e2e/internal/talos/pki"
	"github.com/furrow-dev/furrow/e2e/internal/talos/system"
)

const leafLifetime = 24 * time.Hour

// RunMaintenance serves the maintenance API until it is given a complete config, which it returns once
// the port has closed. It returns nil if ctx ends first.
func (s *Server) RunMaintenance(ctx context.Context) (config.Provider, error) {
	authority, err := pki.NewAuthority()
	if err != nil {
		return nil, err
	}
	sys := s.System
	leaf := system.NewValue[*tls.Certificate](sys)
	service := &maintenanceService{sys: sys, applied: make(chan config.Provider, 1)}

	// The leaf gets a new key whenever the node's names or its trust in its clock change.
	renew := func(ctx context.Context) {
		type inputs struct {
			Names  []string
			Synced bool
		}
		system.Follow(ctx, sys, func() (inputs, bool) { return inputs{sys.Names(), sys.TimeSynced.Get()}, true }, func(_ context.Context, in inputs) {
			next, err := pki.IssueTLS(authority, pki.Subject{
				CommonName: constants.MaintenanceServiceCommonName, Names: append([]string{"127.0.0.1", "::1"}, in.Names...),
				Server: true, From: sys.Now(), Lifetime: leafLifetime,
			})
			if sys.Logs.Report("secrets.MaintenanceController", err); err == nil {
				leaf.Set(next)
			}
		})
	}
	serve := func(ctx context.Context) {
		settings := &tls.Config{GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return leaf.Get(), nil }}
		if sys.Await(ctx, func() bool { return leaf.Get() != nil }) {
			s.serve(ctx, settings, service, &gate{server: s}, func() { sys.Record("maintenance", "") })
		}
	}
	defer system.Start(ctx, renew, serve)()

	select {
	case <-ctx.Done():
		return nil, nil
	case cfg := <-service.applied:
		return cfg, nil
	}
}

// runtimeMode is the mode of the disk image's platform. Only a configured node knows that it is installed.
type runtimeMode struct {
	name      string
	installed bool
}

func modeOf(sys *system.System) runtimeMode {
	mode := runtimeMode{name: "cloud", installed: sys.Config.Get() != nil}
	if sys.Platform() == "metal" {
		mode.name = "metal"
	}
	return mode
}

func (m runtimeMode) String() string        { return m.name }
func (runtimeMode) InContainer() bool       { return false }
func (m runtimeMode) RequiresInstall() bool { return m.name == "metal" && !m.installed }

// validateAtRuntime is machinery's RuntimeValidate. Under the config-rejected fault it also holds the
// config to the Kubernetes versions of an older Talos.
func validateAtRuntime(ctx context.Context, sys *system.System, cfg config.Provider) ([]string, error) {
	warnings, err := cfg.RuntimeValidate(ctx, sys.Resources.State, modeOf(sys))
	if err != nil || cfg.Machine() == nil || !sys.Faulted(faults.ConfigRejected) {
		return warnings, err
	}
	older, err := compatibility.ParseTalosVersion(&machineapi.VersionInfo{Tag: "v1.9.6"})
	if err != nil {
		return nil, err
	}
	kubernetes, err := v1alpha1.KubernetesVersionFromImageRef(cfg.Machine().Kubelet().Image())
	if err == nil {
		err = kubernetes.SupportedWith(older)
	}
	if err != nil {
		return nil, fmt.Errorf("kubelet image is not valid: %w", err)
	}
	return warnings, nil
}

type maintenanceService struct {
	machineapi.UnimplementedMachineServiceServer
	sys     *system.System
	applied chan config.Provider
}

func (m *maintenanceService) ApplyConfiguration(ctx context.Context, in *machineapi.ApplyConfigurationRequest) (*machineapi.ApplyConfigurationResponse, error) {
	if in.Mode == machineapi.ApplyConfigurationRequest_NO_REBOOT || in.Mode == machineapi.ApplyConfigurationRequest_STAGED {
		return nil, status.Errorf(codes.Unimplemented, "apply configuration --mode='%s' is not supported in maintenance mode",
			strings.ReplaceAll(strings.ToLower(in.Mode.String()), "_", "-"))
	}
	cfg, warnings, err := LoadFirstConfig(ctx, m.sys, in.Data)
	if err != nil {
		m.sys.Record("config-refused", status.Code(err).String())
		return nil, err
	}
	reply := &machineapi.ApplyConfiguration{Warnings: warnings}
	if in.DryRun {
		reply.ModeDetails = "Dry run summary:\nNode is running in maintenance mode and does not have a config yet."
	} else if cfg.CompleteForBoot() {
		select {
		case m.applied <- cfg:
			m.sys.Record("config-applied", "in maintenance")
		default: // another call was first
		}
	}
	return &machineapi.ApplyConfigurationResponse{Messages: []*machineapi.ApplyConfiguration{reply}}, nil
}

// LoadFirstConfig parses and validates a config for a node that has none.
func LoadFirstConfig(ctx context.Context, sys *system.System, data []byte) (config.Provider, []string, error) {
	cfg, err := configloader.NewFromBytes(data)
	if err != nil {
		return nil, nil, fmt.Errorf("failed to parse config: %w", err)
	}
	warnings, err := cfg.Validate(modeOf(sys))
	if err != nil {
		return nil, nil, status.Errorf(codes.InvalidArgument, "configuration validation failed: %s", err)
	}
	more, err := validateAtRuntime(ctx, sys, cfg)
	if err != nil {
		return nil, nil, status.Errorf(codes.InvalidArgument, "runtime configuration validation failed: %s", err)
	}
	return cfg, slices.Concat(warnings, more), nil
}

func errMaintenance() error {
	return status.Error(codes.Unimplemented, "API is not implemented in maintenance mode")
}

func (*maintenanceService) Version(context.Context, *emptypb.Empty) (*machineapi.VersionResponse, error) {
	return nil, errMaintenance()
}

func (*maintenanceService) Upgrade(context.Context, *machineapi.UpgradeRequest) (*machineapi.UpgradeResponse, error) {
	return nil, errMaintenance()
}

func (*maintenanceService) Reset(context.Context, *machineapi.ResetRequest) (*machineapi.ResetResponse, error) {
	return nil, errMaintenance()
}

func (*maintenanceService) MetaWrite(context.Context, *machineapi.MetaWriteRequest) (*machineapi.MetaWriteResponse, error) {
	return nil, errMaintenance()
}

func (*maintenanceService) MetaDelete(context.Context, *machineapi.MetaDeleteRequest) (*machineapi.MetaDeleteResponse, error) {
	return nil, errMaintenance()
}

func (*maintenanceService) GenerateClientConfiguration(context.Context, *machineapi.GenerateClientConfigurationRequest) (*machineapi.GenerateClientConfigurationResponse, error) {
	return nil, status.Error(codes.Unimplemented, "client configuration (talosconfig) can't be generated in the maintenance mode")
}
