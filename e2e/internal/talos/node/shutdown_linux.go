package node

import (
	"context"
	"fmt"
	"syscall"
	"time"

	machineapi "github.com/siderolabs/talos/pkg/machinery/api/machine"
	"github.com/siderolabs/talos/pkg/machinery/resources/runtime"

	"github.com/furrow-dev/furrow/e2e/internal/talos/api"
	"github.com/furrow-dev/furrow/e2e/internal/talos/guest"
	"github.com/furrow-dev/furrow/e2e/internal/talos/system"
	"github.com/furrow-dev/furrow/e2e/internal/talos/volumes"
)

// podGrace is how long pods have to give up their leases. It also lets the request's reply leave.
const podGrace = time.Second

// shutDown ends the boot in order, and reports whether another should follow.
func (n *node) shutDown(ctx context.Context, request api.Stop) (reboot bool) {
	sequence, stage := "shutdown", runtime.MachineStageShuttingDown
	if request.Reset != nil {
		sequence, stage = "reset", runtime.MachineStageResetting
	} else if request.Reboot {
		sequence, stage = "reboot", runtime.MachineStageRebooting
	}
	n.sys.Record(sequence, "")
	n.sys.Stage.Set(stage)
	n.sys.Journal.Publish(request.Actor, &machineapi.SequenceEvent{Sequence: sequence, Action: machineapi.SequenceEvent_START})

	reboot = request.Reboot
	if request.Reset != nil {
		if err := n.reset(ctx, request.Reset); err != nil {
			n.sys.Logs.Printf("reset failed: %v", err)
			n.sys.Record("reset-failed", err.Error())
			reboot = true
		}
	}
	// Stopped, kubelet cannot start the pods again, and its supervisor sees nothing to restart.
	guest.Signal(syscall.SIGSTOP, func(program string) bool { return program == "kubelet" })
	guest.Signal(syscall.SIGTERM, func(program string) bool { return program != "etcd" && program != "containerd" && program != "sleep" })
	system.Sleep(ctx, podGrace+n.sys.Timing.Shutdown)
	n.etcd.Stop()
	n.sys.Journal.Publish(request.Actor, &machineapi.SequenceEvent{Sequence: sequence, Action: machineapi.SequenceEvent_STOP})
	system.Sleep(ctx, 100*time.Millisecond)
	return reboot
}

// reset wipes nothing if a graceful one cannot drain the node or leave etcd.
func (n *node) reset(ctx context.Context, request *machineapi.ResetRequest) error {
	if request.Graceful {
		if err := n.kubernetes.Drain(ctx); err != nil {
			return err
		}
		if n.sys.IsControlPlane() {
			if err := n.etcd.Leave(ctx); err != nil {
				return fmt.Errorf("failed to leave cluster: %w", err)
			}
		}
	}
	return n.volumes.ScheduleWipe(volumes.WipeFor(request))
}
