package node

import (
	"context"
	"errors"

	"github.com/siderolabs/talos/pkg/machinery/resources/runtime"

	"github.com/furrow-dev/furrow/e2e/internal/factory"
	"github.com/furrow-dev/furrow/e2e/internal/faults"
	"github.com/furrow-dev/furrow/e2e/internal/machine"
	"github.com/furrow-dev/furrow/e2e/internal/talos/api"
	"github.com/furrow-dev/furrow/e2e/internal/talos/boot"
	"github.com/furrow-dev/furrow/e2e/internal/talos/system"
)

// editBoot changes the system disk's boot entries.
func (n *node) editBoot(edit func(*boot.Entries) error) error {
	n.bootMu.Lock()
	defer n.bootMu.Unlock()
	if err := edit(&n.entries); err != nil {
		return err
	}
	return n.entries.Write(n.sys.Path(system.DisksDir, n.sys.Machine.Disks[0].Device))
}

// PullInstaller implements api.Host. The kernel's command line, and with it the platform, is the installer's
// unless the config keeps the old one.
func (n *node) PullInstaller(ctx context.Context, image string) (machine.Image, error) {
	if err := n.runtime.PullWithin(ctx, image, 1); err != nil {
		return machine.Image{}, err
	}
	origin, err := n.runtime.Origin(ctx, image)
	if err != nil {
		return machine.Image{}, err
	}
	installer, ok := factory.FindInstaller(origin)
	if !ok {
		return machine.Image{}, errors.New(`failed to create shim task: exec: "/bin/installer": stat /bin/installer: no such file or directory`)
	}
	if !n.sys.Config.Get().Machine().Install().GrubUseUKICmdline() {
		installer.Platform = n.sys.Platform()
	}
	return machine.Image{TalosVersion: installer.Version, Schematic: installer.Schematic, Extensions: installer.Extensions, Platform: installer.Platform}, nil
}

func (n *node) installSystem(upgrade api.Upgrade) error {
	return n.editBoot(func(entries *boot.Entries) error {
		if upgrade.Staged {
			entries.Staged = &upgrade.Image
			return nil
		}
		entries.Install(upgrade.Image)
		n.sys.Record("upgrade-installed", upgrade.Image.TalosVersion)
		return nil
	})
}

// Revert implements api.Host.
func (n *node) Revert() error { return n.editBoot((*boot.Entries).Revert) }

// revertTrial is what Talos does on a fatal error, before it reboots.
func (n *node) revertTrial() {
	n.sys.Logs.Report("machined", n.editBoot(func(entries *boot.Entries) error {
		if !entries.OnTrial {
			return nil
		}
		n.sys.Logs.Printf("reverting failed upgrade, switching to %q", entries.Previous.TalosVersion)
		n.sys.Record("upgrade-reverted", entries.Previous.TalosVersion)
		return entries.Revert()
	}))
}

// startKernel does what comes before the node has a network, and reports whether it must boot again instead.
func (n *node) startKernel(ctx context.Context) (reboot bool, err error) {
	if staged := n.entries.Staged; staged != nil {
		return true, n.installSystem(api.Upgrade{Image: *staged})
	}
	if !n.entries.OnTrial {
		return false, nil
	}
	if n.sys.Faulted(faults.UpgradeBootHangs) {
		n.sys.Record("boot-hung", n.sys.Machine.Image.TalosVersion)
		n.sys.Await(ctx, func() bool { return !n.sys.Faulted(faults.UpgradeBootHangs) })
	}
	if n.sys.Faulted(faults.UpgradeBootFails) {
		n.sys.Record("boot-failed", n.sys.Machine.Image.TalosVersion)
		n.revertTrial()
		return true, nil
	}
	return false, nil
}

// dropFallback ends the trial of a new system.
func (n *node) dropFallback(ctx context.Context) {
	if !n.sys.Await(ctx, func() bool {
		status := machineStatus(n.sys)
		return status.Stage == runtime.MachineStageRunning && status.Status.Ready
	}) {
		return
	}
	n.sys.Logs.Report("runtime.DropUpgradeFallbackController", n.editBoot(func(entries *boot.Entries) error {
		// A later upgrade may have been installed by now, and has a trial of its own to come.
		if entries.OnTrial && n.sys.Stage.Get() == runtime.MachineStageRunning {
			entries.OnTrial = false
			n.sys.Record("upgrade-confirmed", entries.Default.TalosVersion)
		}
		return nil
	}))
}
