package talos

import (
	"context"
	"errors"
	"io"
	"net/netip"
	"net/url"
	"strings"

	"github.com/siderolabs/talos/pkg/machinery/api/common"
	machineapi "github.com/siderolabs/talos/pkg/machinery/api/machine"
	"github.com/siderolabs/talos/pkg/machinery/config"
	"github.com/siderolabs/talos/pkg/machinery/config/types/v1alpha1"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// Snapshot streams the target's etcd database, followed by its checksum. Only ctx limits how long that takes.
func (c *Cluster) Snapshot(ctx context.Context, t Target, to io.Writer) error {
	return c.onOurNode(ctx, t, "take a snapshot of etcd on", func(_ context.Context, n *connection) error {
		stream, err := n.machine.EtcdSnapshot(ctx, &machineapi.EtcdSnapshotRequest{})
		for err == nil {
			var chunk *common.Data
			if chunk, err = stream.Recv(); err == nil {
				_, err = to.Write(chunk.GetBytes())
			}
		}
		if errors.Is(err, io.EOF) {
			return nil
		}
		return errors.New(message(err))
	})
}

// Recover is Bootstrap from an etcd snapshot. Only ctx limits how long the upload takes.
func (c *Cluster) Recover(ctx context.Context, t Target, etcd io.Reader) error {
	return c.onOurNode(ctx, t, "recover etcd on", func(_ context.Context, n *connection) error {
		if err := n.upload(ctx, etcd); err != nil {
			return errors.New(message(err))
		}
		ctx, cancel := context.WithTimeout(ctx, c.timing.call)
		defer cancel()
		_, err := n.machine.Bootstrap(ctx, &machineapi.BootstrapRequest{RecoverEtcd: true})
		if err == nil || status.Code(err) == codes.AlreadyExists || strings.Contains(message(err), "etcd data directory is not empty") {
			return nil
		}
		return errors.New(message(err))
	})
}

func (n *connection) upload(ctx context.Context, etcd io.Reader) error {
	const chunkSize = 256 << 10
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := n.machine.EtcdRecover(ctx)
	for err == nil {
		chunk := make([]byte, chunkSize) // gRPC may still read a message after Send
		var size int
		if size, err = etcd.Read(chunk); size > 0 {
			if failure := stream.Send(&common.Data{Bytes: chunk[:size]}); failure != nil {
				err = failure
			}
		}
	}
	// An EOF is the end of the data or, from Send, a refusal whose reason comes with the reply.
	if errors.Is(err, io.EOF) {
		_, err = stream.CloseAndRecv()
	}
	return err
}

// EtcdServes reports whether the target's etcd member answers, which it does only while it has a leader.
func (c *Cluster) EtcdServes(ctx context.Context, t Target) (serves bool) {
	_ = c.onOurNode(ctx, t, "ask etcd on", func(ctx context.Context, n *connection) error { // silence is a no
		members, _ := n.etcdMembers(ctx)
		serves = len(members) > 0
		return nil
	})
	return serves
}

// Rejoin points a node at the cluster's endpoint. It reboots the node if that is a change, since its pods'
// tokens name the old one, and otherwise if always is set.
func (c *Cluster) Rejoin(ctx context.Context, t Target, endpoint netip.Addr, always bool) error {
	return c.onOurNode(ctx, t, "rejoin", func(ctx context.Context, n *connection) error {
		active, err := n.activeConfig(ctx)
		if err != nil {
			return err
		}
		old := active.Cluster().Endpoint()
		// An endpoint that is a name was put there by a patch, and is the operator's to move.
		if address, err := netip.ParseAddr(old.Hostname()); err == nil && address != endpoint {
			return n.moveEndpoint(ctx, active, &url.URL{Scheme: old.Scheme, Host: endpoint.String() + ":" + old.Port()})
		}
		if !always {
			return nil
		}
		if _, err := n.machine.Reboot(ctx, &machineapi.RebootRequest{}); err != nil {
			return errors.New(message(err))
		}
		return nil
	})
}

func (n *connection) moveEndpoint(ctx context.Context, active config.Provider, endpoint *url.URL) error {
	patched, err := active.PatchV1Alpha1(func(base *v1alpha1.Config) error {
		base.ClusterConfig.ControlPlane.Endpoint = &v1alpha1.Endpoint{URL: endpoint}
		return nil
	})
	if err != nil {
		return err
	}
	encoded, err := encode(patched.Documents())
	if err != nil {
		return err
	}
	return n.apply(ctx, encoded, machineapi.ApplyConfigurationRequest_REBOOT)
}
