package node

import (
	"context"
	"syscall"
	"time"

	"github.com/furrow-dev/furrow/e2e/internal/faults"
	"github.com/furrow-dev/furrow/e2e/internal/talos/guest"
	"github.com/furrow-dev/furrow/e2e/internal/talos/system"
)

func (n *node) killAgents(ctx context.Context) {
	for n.sys.Await(ctx, func() bool { return n.sys.Faulted(faults.AgentKilled) }) {
		if guest.Signal(syscall.SIGKILL, func(program string) bool { return program == "furrow-agent" }) > 0 {
			n.sys.Record(string(faults.AgentKilled), "")
		}
		if !system.Sleep(ctx, 50*time.Millisecond) {
			return
		}
	}
}

// watchReset acts when the reboot fault is added, and not again while it stays. One that names this VM
// is cleared; one for every VM is left for the others to see.
func (n *node) watchReset(ctx context.Context) {
	inForce := func() bool { return n.sys.Faulted(faults.Reboot) }
	if n.sys.Await(ctx, func() bool { return !inForce() }) && n.sys.Await(ctx, inForce) {
		n.sys.Logs.Report("lab", n.sys.Board.Clear(faults.Fault{Name: faults.Reboot, Target: n.sys.Machine.Name}))
		n.sys.Record("reboot", "by the reset button")
		n.resets <- struct{}{}
	}
}
