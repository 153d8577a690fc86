package api

import (
	"context"
	"fmt"

	machineapi "github.com/siderolabs/talos/pkg/machinery/api/machine"

	"github.com/furrow-dev/furrow/e2e/internal/machine"
)

// Upgrade is a system to install as the boot ends or, when staged, as the next begins.
type Upgrade struct {
	Image  machine.Image
	Staged bool
}

// Upgrade pulls the installer and checks etcd within the call, and does the rest after it has acknowledged.
func (m *machineService) Upgrade(ctx context.Context, in *machineapi.UpgradeRequest) (*machineapi.UpgradeResponse, error) {
	image, err := m.Host.PullInstaller(ctx, in.Image)
	if err != nil {
		return nil, fmt.Errorf("error validating installer image %q: %w", in.Image, err)
	}
	if m.sys.IsControlPlane() && !in.Force && (!in.Preserve || !heedsPreserve(m.sys.Machine.Image.TalosVersion)) {
		if err := m.Etcd.CheckForUpgrade(ctx); err != nil {
			return nil, err
		}
	}
	actor := m.stop(Stop{Reboot: true, Drain: !in.Stage, Upgrade: &Upgrade{Image: image, Staged: in.Stage}})
	return &machineapi.UpgradeResponse{Messages: []*machineapi.Upgrade{{Ack: "Upgrade request received", ActorId: actor}}}, nil
}

// heedsPreserve reports whether that Talos lets preserve skip the etcd checks.
func heedsPreserve(version string) bool {
	var patch int
	_, err := fmt.Sscanf(version, "v1.12.%d", &patch)
	return err == nil && patch >= 9
}

func (m *machineService) Rollback(context.Context, *machineapi.RollbackRequest) (*machineapi.RollbackResponse, error) {
	if err := m.Host.Revert(); err != nil {
		return nil, err
	}
	m.stop(Stop{Reboot: true})
	return &machineapi.RollbackResponse{Messages: []*machineapi.Rollback{{}}}, nil
}
