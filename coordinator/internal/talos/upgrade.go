package talos

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/cosi-project/runtime/pkg/safe"
	machineapi "github.com/siderolabs/talos/pkg/machinery/api/machine"
	"github.com/siderolabs/talos/pkg/machinery/resources/k8s"
	"sigs.k8s.io/yaml"
)

// installerPull is how long the Upgrade call may take, since Talos pulls the installer inside it.
const installerPull = 9 * time.Minute

// Upgrade returns once the target has pulled the installer and agreed to install it and reboot. A control
// plane refuses while any etcd member is unhealthy.
func (c *Cluster) Upgrade(ctx context.Context, t Target, installer string) error {
	patient := *c
	patient.timing.call = installerPull
	return patient.onOurNode(ctx, t, "upgrade", func(ctx context.Context, n *connection) error {
		if t.ControlPlane {
			if err := c.reachesEtcd(ctx, n); err != nil {
				return err
			}
		}
		if _, err := n.machine.Upgrade(ctx, &machineapi.UpgradeRequest{Image: installer}); err != nil {
			return errors.New(message(err))
		}
		return nil
	})
}

// reachesEtcd takes the path to etcd that an upgrade will, under a short deadline. Talos keeps to the control
// planes that it knew of when a call began. Just after a boot that may be the VIP alone, and the call then hangs.
func (c *Cluster) reachesEtcd(ctx context.Context, n *connection) error {
	ctx, cancel := context.WithTimeout(ctx, c.timing.poll)
	defer cancel()
	if _, err := n.machine.EtcdMemberList(ctx, &machineapi.EtcdMemberListRequest{}); err != nil {
		return fmt.Errorf("it does not reach the cluster's etcd yet: %s", message(err))
	}
	return nil
}

// Manifests returns, as YAML, the objects that Talos makes from a control plane's config. It creates
// those that are missing, and never updates one.
func (c *Cluster) Manifests(ctx context.Context, t Target) (objects []byte, err error) {
	err = c.onOurNode(ctx, t, "read the manifests of", func(ctx context.Context, n *connection) error {
		manifests, err := safe.StateListAll[*k8s.Manifest](ctx, n.state)
		if err != nil {
			return errors.New(message(err))
		}
		for manifest := range manifests.All() {
			for _, item := range manifest.TypedSpec().Items {
				object, err := yaml.Marshal(item.Object)
				if err != nil {
					return err
				}
				objects = slices.Concat(objects, []byte("---\n"), object)
			}
		}
		return nil
	})
	return objects, err
}
