package talos

import (
	"context"
	"errors"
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
		if _, err := n.machine.Upgrade(ctx, &machineapi.UpgradeRequest{Image: installer}); err != nil {
			return errors.New(message(err))
		}
		return nil
	})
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
