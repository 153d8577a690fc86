package talos

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"strings"

	"github.com/siderolabs/talos/pkg/machinery/api/common"
	machineapi "github.com/siderolabs/talos/pkg/machinery/api/machine"
	"github.com/siderolabs/talos/pkg/machinery/constants"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/furrow-dev/furrow/coordinator/internal/snapshot"
)

// Configure gives a node in maintenance its config, over the connection on which it has just shown the
// target's UUID and MAC. A target that is ours already is left as it is.
func (c *Cluster) Configure(ctx context.Context, t Target, config []byte) error {
	if t.UUID == "" || t.MAC == "" {
		return fmt.Errorf("configure %s: the VM's UUID and MAC must be known before secrets are sent", t.Address)
	}
	return c.onNode(ctx, t, "configure", func(ctx context.Context, n *connection, node snapshot.Talos) error {
		if n.access == snapshot.TalosOurs {
			return nil
		}
		if node.Stage != stageMaintenance {
			return errors.New(notInMaintenance(node.Stage))
		}
		return n.apply(ctx, config, machineapi.ApplyConfigurationRequest_AUTO)
	})
}

// Bootstrap starts a new etcd cluster on the target, and succeeds if its etcd has data already. Nothing
// here or in Talos looks at other nodes: the caller must only ever name one.
func (c *Cluster) Bootstrap(ctx context.Context, t Target) error {
	return c.onOurNode(ctx, t, "bootstrap etcd on", func(ctx context.Context, n *connection) error {
		_, err := n.machine.Bootstrap(ctx, &machineapi.BootstrapRequest{})
		code, said := status.Code(err), message(err)
		switch {
		case err == nil, code == codes.AlreadyExists, strings.Contains(said, "etcd data directory is not empty"):
			return nil
		case code == codes.Unimplemented, strings.Contains(said, "only be performed on a control plane"):
			return permanent("%s", said)
		}
		return errors.New(said)
	})
}

// Reboot returns once the target has agreed to reboot.
func (c *Cluster) Reboot(ctx context.Context, t Target) error {
	return c.onOurNode(ctx, t, "reboot", func(ctx context.Context, n *connection) error {
		if _, err := n.machine.Reboot(ctx, &machineapi.RebootRequest{}); err != nil {
			return errors.New(message(err))
		}
		return nil
	})
}

// Logs returns the last lines of a Talos service's log, oldest first.
func (c *Cluster) Logs(ctx context.Context, t Target, service string, lines int) ([]string, error) {
	if lines <= 0 {
		return nil, nil
	}
	var tail []string
	err := c.onOurNode(ctx, t, "read the "+service+" log of", func(ctx context.Context, n *connection) (err error) {
		tail, err = n.logTail(ctx, service, lines)
		return err
	})
	return tail, err
}

func (n *connection) logTail(ctx context.Context, service string, lines int) ([]string, error) {
	stream, err := n.machine.Logs(ctx, &machineapi.LogsRequest{
		Namespace: constants.SystemContainerdNamespace, Driver: common.ContainerDriver_CONTAINERD,
		Id: service, TailLines: int32(min(lines, math.MaxInt32)),
	})
	var text strings.Builder
	for err == nil {
		var chunk *common.Data
		chunk, err = stream.Recv()
		text.Write(chunk.GetBytes())
	}
	switch {
	case !errors.Is(err, io.EOF):
		return nil, errors.New(message(err))
	case text.Len() == 0:
		return nil, nil
	}
	all := strings.Split(strings.TrimSuffix(text.String(), "\n"), "\n")
	return all[max(0, len(all)-lines):], nil
}

func (n *connection) apply(ctx context.Context, config []byte, mode machineapi.ApplyConfigurationRequest_Mode) error {
	_, err := n.machine.ApplyConfiguration(ctx, &machineapi.ApplyConfigurationRequest{Data: config, Mode: mode})
	if err == nil {
		return nil
	}
	// In maintenance, a config that does not parse has no code of its own.
	said := message(err)
	if status.Code(err) == codes.InvalidArgument || strings.Contains(said, "failed to parse config") {
		return permanent("Talos refused the config: %s", said)
	}
	return errors.New(said)
}

// onNode runs act, with a deadline, on a connection whose peer has shown that it is the target.
func (c *Cluster) onNode(ctx context.Context, t Target, operation string, act func(context.Context, *connection, snapshot.Talos) error) error {
	ctx, cancel := context.WithTimeout(ctx, c.timing.call)
	defer cancel()
	n, err := c.connect(ctx, t.Address)
	if err == nil {
		defer n.close()
		var node snapshot.Talos
		if node, err = n.identify(ctx, t); err == nil {
			err = act(ctx, n, node)
		}
	}
	if err != nil {
		return fmt.Errorf("%s %s: %w", operation, t.Address, err)
	}
	return nil
}

// onOurNode is onNode for a target that has our config.
func (c *Cluster) onOurNode(ctx context.Context, t Target, operation string, act func(context.Context, *connection) error) error {
	return c.onNode(ctx, t, operation, func(ctx context.Context, n *connection, _ snapshot.Talos) error {
		if n.access != snapshot.TalosOurs {
			return errors.New("it is in maintenance and has no config yet")
		}
		return act(ctx, n)
	})
}
