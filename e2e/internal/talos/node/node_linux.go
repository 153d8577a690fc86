// Package node is the Talos stand-in's machined: the sequence from power-on to a running node, and back.
package node

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"os"
	"os/signal"
	"strings"
	"sync"
	"time"

	machineapi "github.com/siderolabs/talos/pkg/machinery/api/machine"
	"github.com/siderolabs/talos/pkg/machinery/config"
	"github.com/siderolabs/talos/pkg/machinery/config/configloader"
	"github.com/siderolabs/talos/pkg/machinery/constants"
	configres "github.com/siderolabs/talos/pkg/machinery/resources/config"
	"github.com/siderolabs/talos/pkg/machinery/resources/runtime"

	"github.com/furrow-dev/furrow/e2e/internal/machine"
	"github.com/furrow-dev/furrow/e2e/internal/talos/api"
	"github.com/furrow-dev/furrow/e2e/internal/talos/boot"
	"github.com/furrow-dev/furrow/e2e/internal/talos/etcd"
	"github.com/furrow-dev/furrow/e2e/internal/talos/guest"
	"github.com/furrow-dev/furrow/e2e/internal/talos/kube"
	"github.com/furrow-dev/furrow/e2e/internal/talos/network"
	"github.com/furrow-dev/furrow/e2e/internal/talos/system"
	"github.com/furrow-dev/furrow/e2e/internal/talos/volumes"
)

// failedBootWait is how long Talos keeps its API up after a failed boot, before it reboots.
const failedBootWait = 35 * time.Minute

type node struct {
	sys        *system.System
	volumes    *volumes.Volumes
	network    *network.Network
	runtime    *kube.Runtime
	kubernetes *kube.Kubernetes
	etcd       *etcd.Member
	api        *api.Server

	bootMu  sync.Mutex
	entries boot.Entries

	stops chan api.Stop
	// resets ends the boot with no shutdown at all.
	resets chan struct{}
}

// Run boots the machine and returns when it stops. The process must then exit, which ends all that
// still runs.
func Run(ctx context.Context, vm machine.Machine) (reboot bool, err error) {
	if len(vm.Disks) == 0 {
		return false, errors.New("the machine has no system disk")
	}
	signal.Ignore(machine.PowerButton) // nothing hears the power button until Talos is up
	entries, err := boot.Read(vm.Disks[0].Dir, vm.Image)
	if err != nil {
		return false, err
	}
	vm.Image = entries.Default
	if err := guest.EnterRoot(vm); err != nil {
		return false, err
	}
	if vm.Link, err = network.NameLink(vm); err != nil {
		return false, err
	}
	sys, err := system.New(ctx, vm, "/")
	if err != nil {
		return false, err
	}
	processes := guest.NewProcesses()
	go processes.Reap()
	sys.Runner = processes
	go sys.Board.Watch(ctx, sys.Faults.Set)

	n := &node{sys: sys, entries: entries, runtime: kube.NewRuntime(sys), stops: make(chan api.Stop, 1), resets: make(chan struct{}, 1)}
	n.kubernetes, n.etcd = kube.New(sys, n.runtime), etcd.New(sys, n.runtime.Pull)
	n.api = &api.Server{
		System: sys, Host: n, Etcd: n.etcd,
		Address: netip.AddrPortFrom(netip.IPv4Unspecified(), constants.ApidPort), TrustdPort: constants.TrustdPort,
	}
	if n.volumes, err = volumes.Open(sys); err != nil {
		return false, err
	}
	return n.powerOn(ctx)
}

func (n *node) powerOn(ctx context.Context) (reboot bool, err error) {
	sys := n.sys
	if !n.volumes.Bootable() {
		sys.Record("no-bootable-disk", "")
		<-ctx.Done() // the firmware waits for ever
		return false, nil
	}
	system.Sleep(ctx, sys.Timing.Boot)
	if reboot, err := n.startKernel(ctx); reboot || err != nil {
		return reboot, err
	}
	n.watchPowerButton(ctx)
	if n.network, err = network.New(sys); err != nil {
		return false, err
	}
	return n.live(ctx)
}

func (n *node) live(ctx context.Context) (reboot bool, err error) {
	n.sys.Record("booting", n.sys.Machine.Image.TalosVersion)
	n.sys.Stage.Set(runtime.MachineStageBooting)
	for _, id := range []string{"machined", "containerd", "udevd"} {
		n.sys.Service(id).SetUp()
	}
	if err := n.volumes.Reconcile(); err != nil {
		return false, err
	}
	system.Start(ctx, append(n.network.Loops(), n.reportStatus, n.reportMachine, n.reportConfig, n.runExtensions, n.killAgents, n.watchReset, n.dropFallback)...)
	stopVolumes := system.Start(ctx, n.volumes.Run)

	failed := make(chan error, 1)
	go func() {
		if err := n.boot(ctx); err != nil {
			failed <- err
		}
	}()
	select {
	case err := <-failed:
		return false, err
	case <-n.resets:
		return true, nil
	case request := <-n.stops:
		defer stopVolumes()
		return n.shutDown(ctx, request), nil
	}
}

// boot returns once the node is running or has given up. An error is a failure of the stand-in itself.
func (n *node) boot(ctx context.Context) error {
	cfg, err := n.acquireConfig(ctx)
	if cfg == nil {
		return err
	}
	n.sys.Config.Set(cfg)
	if err := errors.Join(setEnvironment(cfg), n.trustRoots(ctx)); err != nil {
		return err
	}
	n.sys.Resources.Put(configres.NewMachineConfigWithID(cfg, configres.PersistentID))
	n.network.AwaitConfig(ctx)
	go n.api.RunAPID(ctx)

	if err := errors.Join(n.volumes.MountEphemeral(), n.volumes.Reconcile()); err != nil {
		return err
	}
	if err := writeFiles(n.sys, cfg); err != nil {
		n.failBoot(ctx, err, failedBootWait)
		return nil
	}
	system.Start(ctx, append(n.kubernetes.Loops(), n.runtime.Run)...)
	if n.sys.IsControlPlane() {
		system.Start(ctx, n.api.RunTrustd, n.etcd.Run, n.shareAddresses)
	}

	waiting, cancel := context.WithTimeout(ctx, constants.BootTimeout)
	defer cancel()
	if !n.sys.Await(waiting, n.servicesUp) {
		n.failBoot(ctx, waiting.Err(), 0)
	} else if n.sys.Stage.Get() == runtime.MachineStageBooting {
		n.sys.Record("running", "")
		n.sys.Journal.Publish("", &machineapi.SequenceEvent{Sequence: "boot", Action: machineapi.SequenceEvent_STOP})
		n.sys.Stage.Set(runtime.MachineStageRunning)
	}
	return nil
}

// acquireConfig reads STATE, then the platform, and else waits in maintenance. If the platform's config is
// bad, it returns none: the node then has no API at all.
func (n *node) acquireConfig(ctx context.Context) (config.Provider, error) {
	switch saved, err := os.ReadFile(n.volumes.ConfigFile()); {
	case err == nil:
		return configloader.NewFromBytes(saved)
	case !errors.Is(err, fs.ErrNotExist):
		return nil, fmt.Errorf("read saved config: %w", err)
	}
	if data, ok := userData(n.sys); ok {
		cfg, _, err := api.LoadFirstConfig(ctx, n.sys, data)
		if err != nil {
			n.sys.Logs.Report("config.AcquireController", fmt.Errorf("failed to load config via platform nocloud: %w", err))
			n.sys.Record("config-refused", "from the platform")
			return nil, nil
		}
		if cfg.CompleteForBoot() {
			n.sys.Record("config-applied", "from the platform")
			return cfg, n.volumes.SaveConfig(cfg)
		}
	}
	n.sys.Stage.Set(runtime.MachineStageMaintenance)
	cfg, err := n.api.RunMaintenance(ctx)
	if cfg == nil {
		return nil, errors.Join(err, ctx.Err())
	}
	n.sys.Stage.Set(runtime.MachineStageBooting)
	if err := n.volumes.SaveConfig(cfg); err != nil {
		return nil, err
	}
	system.Sleep(ctx, n.sys.Timing.PortGap)
	return cfg, nil
}

// userData returns what nocloud takes for a machine config: any user-data, even none, that is not cloud-init's.
func userData(sys *system.System) ([]byte, bool) {
	text, found := sys.Machine.CIData["user-data"]
	first, _, _ := strings.Cut(text, "\n")
	return []byte(text), found && sys.Platform() == "nocloud" && strings.TrimSpace(first) != "#cloud-config"
}

// servicesUp is what the boot sequence waits for. A bootstrap ends its wait for etcd early.
func (n *node) servicesUp() bool {
	common := n.sys.Up("apid") && n.sys.Up("cri") && n.sys.Up("kubelet")
	if !n.sys.IsControlPlane() {
		return common
	}
	return common && n.sys.Up("trustd") && (n.sys.Up("etcd") || n.etcd.Bootstrapped())
}

func (n *node) failBoot(ctx context.Context, cause error, wait time.Duration) {
	n.sys.Logs.Printf("error running phase in boot sequence: %v", cause)
	n.sys.Record("boot-failed", cause.Error())
	system.Sleep(ctx, wait)
	n.revertTrial()
	n.Stop(api.Stop{Reboot: true})
}

// SaveConfig implements api.Host.
func (n *node) SaveConfig(cfg config.Provider) error {
	if err := n.volumes.SaveConfig(cfg); err != nil {
		return err
	}
	n.sys.Resources.Put(configres.NewMachineConfigWithID(cfg, configres.PersistentID))
	return nil
}

// PullImage implements api.Host.
func (n *node) PullImage(ctx context.Context, image string) error {
	return n.runtime.PullWithin(ctx, image, 0)
}

// RestartKubelet implements api.Host.
func (n *node) RestartKubelet() { n.kubernetes.RestartKubelet() }

// Stop implements api.Host. A request that comes while another waits is dropped.
func (n *node) Stop(request api.Stop) {
	select {
	case n.stops <- request:
	default:
	}
}
