package node

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/siderolabs/talos/pkg/machinery/api/common"
	machineapi "github.com/siderolabs/talos/pkg/machinery/api/machine"
	"github.com/siderolabs/talos/pkg/machinery/resources/runtime"

	"github.com/furrow-dev/furrow/e2e/internal/machine"
	"github.com/furrow-dev/furrow/e2e/internal/talos/api"
	"github.com/furrow-dev/furrow/e2e/internal/talos/guest"
	"github.com/furrow-dev/furrow/e2e/internal/talos/system"
	"github.com/furrow-dev/furrow/e2e/internal/talos/volumes"
)

// podGrace is how long pods have to give up their leases. It also lets the request's reply leave.
const podGrace = time.Second

// watchPowerButton shuts the node down, without a drain, when the hypervisor asks.
func (n *node) watchPowerButton(ctx context.Context) {
	pressed := make(chan os.Signal, 1)
	signal.Notify(pressed, machine.PowerButton)
	go func() {
		select {
		case <-ctx.Done():
		case <-pressed:
			n.sys.Logs.Printf("shutdown via ACPI received")
			n.Stop(api.Stop{})
		}
	}()
}

func sequenceOf(request api.Stop) (string, runtime.MachineStage) {
	switch {
	case request.Reset != nil:
		return "reset", runtime.MachineStageResetting
	case request.Upgrade != nil && request.Upgrade.Staged:
		return "stageUpgrade", runtime.MachineStageRebooting
	case request.Upgrade != nil:
		return "upgrade", runtime.MachineStageUpgrading
	case request.Reboot:
		return "reboot", runtime.MachineStageRebooting
	}
	return "shutdown", runtime.MachineStageShuttingDown
}

// shutDown ends the boot in order, and reports whether another should follow. Until the pods are stopped, a
// reboot or a shutdown takes over from what is under way, and any other request is lost.
func (n *node) shutDown(ctx context.Context, request api.Stop) (reboot bool) {
	sequence, stage := sequenceOf(request)
	n.sys.Record(sequence, "")
	n.sys.Stage.Set(stage)
	n.sys.Journal.Publish(request.Actor, &machineapi.SequenceEvent{Sequence: sequence, Action: machineapi.SequenceEvent_START})

	prepared := make(chan error, 1)
	cancel := system.Start(ctx, func(ctx context.Context) { prepared <- n.prepare(ctx, request) })
	for {
		select {
		case <-n.resets:
			return true
		case next := <-n.stops:
			if next.Reset == nil && next.Upgrade == nil {
				cancel()
				return n.shutDown(ctx, next)
			}
			locked, _ := sequenceOf(next)
			n.publishFailure(next, locked, common.Code_LOCKED, "sequence not started: locked")
		case err := <-prepared:
			cancel()
			if err == nil {
				err = n.finish(ctx, request)
			}
			if err != nil {
				n.sys.Record(sequence+"-failed", err.Error())
				n.publishFailure(request, sequence, common.Code_FATAL, "sequence failed: "+err.Error())
				n.revertTrial()
				n.stopServices(ctx)
			} else {
				n.sys.Journal.Publish(request.Actor, &machineapi.SequenceEvent{Sequence: sequence, Action: machineapi.SequenceEvent_STOP})
			}
			system.Sleep(ctx, 100*time.Millisecond)
			return request.Reboot || (err != nil && stage != runtime.MachineStageShuttingDown)
		}
	}
}

func (n *node) publishFailure(request api.Stop, sequence string, code common.Code, message string) {
	n.sys.Logs.Printf("%s: %s", sequence, message)
	n.sys.Journal.Publish(request.Actor, &machineapi.SequenceEvent{
		Sequence: sequence, Action: machineapi.SequenceEvent_NOOP, Error: &common.Error{Code: code, Message: message},
	})
}

// prepare does what needs the cluster. If it fails, nothing is installed or wiped.
func (n *node) prepare(ctx context.Context, request api.Stop) error {
	if !request.Drain {
		return nil
	}
	if err := n.kubernetes.Drain(ctx); err != nil {
		return err
	}
	if request.Reset != nil && n.sys.IsControlPlane() {
		if err := n.etcd.Leave(ctx); err != nil {
			return fmt.Errorf("failed to leave cluster: %w", err)
		}
	}
	return nil
}

func (n *node) finish(ctx context.Context, request api.Stop) error {
	n.stopServices(ctx)
	switch {
	case request.Reset != nil:
		return n.volumes.ScheduleWipe(volumes.WipeFor(request.Reset))
	case request.Upgrade != nil:
		return n.installSystem(*request.Upgrade)
	}
	return nil
}

func (n *node) stopServices(ctx context.Context) {
	n.sys.Stopping.Set(true)
	// Stopped, kubelet cannot start the pods again, and its supervisor sees nothing to restart.
	guest.Signal(syscall.SIGSTOP, func(program string) bool { return program == "kubelet" })
	guest.Signal(syscall.SIGTERM, func(program string) bool { return program != "etcd" && program != "containerd" && program != "sleep" })
	system.Sleep(ctx, podGrace+n.sys.Timing.Shutdown)
	n.etcd.Stop()
}
