package talos

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/siderolabs/talos/pkg/machinery/api/common"
	machineapi "github.com/siderolabs/talos/pkg/machinery/api/machine"
)

// pullTimeout ends a pull that Talos would go on retrying for twenty minutes.
const pullTimeout = 3 * time.Minute

// PullImages has the target pull images for kubelet, in order. One at a time leaves most of the link to
// etcd's and Kubernetes' own. A failure does not stop the rest.
func (c *Cluster) PullImages(ctx context.Context, t Target, images []string) error {
	return c.onOurNode(ctx, t, "pull images to", func(_ context.Context, n *connection) error {
		var failures []error
		for _, image := range images {
			// In Talos's log, the retries of such an image would pass for those of its own service's.
			if !pullError.MatchString(fmt.Sprintf("%s %q", pullRetried, image)) {
				failures = append(failures, n.pull(ctx, image))
			}
		}
		return errors.Join(failures...)
	})
}

func (n *connection) pull(ctx context.Context, image string) error {
	ctx, cancel := context.WithTimeout(ctx, pullTimeout)
	defer cancel()
	if _, err := n.machine.ImagePull(ctx, &machineapi.ImagePullRequest{Namespace: common.ContainerdNamespace_NS_CRI, Reference: image}); err != nil {
		return fmt.Errorf("%s: %s", image, message(err))
	}
	return nil
}
