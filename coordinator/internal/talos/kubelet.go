package talos

import (
	"context"
	"errors"

	machineapi "github.com/siderolabs/talos/pkg/machinery/api/machine"
)

// RestartKubelet restarts the target's kubelet, whose containers keep running. A control plane that
// holds Talos's own VIP gives it up meanwhile.
func (c *Cluster) RestartKubelet(ctx context.Context, t Target) error {
	return c.onOurNode(ctx, t, "restart the kubelet of", func(ctx context.Context, n *connection) error {
		if _, err := n.machine.ServiceRestart(ctx, &machineapi.ServiceRestartRequest{Id: "kubelet"}); err != nil {
			return errors.New(message(err))
		}
		return nil
	})
}
