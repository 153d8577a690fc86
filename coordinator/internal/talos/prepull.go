package talos

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/siderolabs/talos/pkg/machinery/api/common"
	machineapi "github.com/siderolabs/talos/pkg/machinery/api/machine"
)

// pullTimeout ends a pull that Talos would go on retrying for twenty minutes.
const pullTimeout = 3 * time.Minute

// PullImages has the target pull images for kubelet: those of a wave side by side, as kubelet would, and one
// wave after another, so that what is needed first has the link to itself. A control plane begins with
// Kubernetes' own. A failure does not stop the rest.
func (c *Cluster) PullImages(ctx context.Context, t Target, waves [][]string) error {
	return c.onOurNode(ctx, t, "pull images to", func(quick context.Context, n *connection) error {
		var failures []error
		if t.ControlPlane {
			images, err := n.componentImages(quick)
			waves, failures = slices.Concat([][]string{images}, waves), []error{err}
		}
		for _, wave := range waves {
			failures = append(failures, n.pullTogether(ctx, wave))
		}
		return errors.Join(failures...)
	})
}

// componentImages reads the node's own config, since a patch may name others.
func (n *connection) componentImages(ctx context.Context) ([]string, error) {
	active, err := n.activeConfig(ctx)
	if err != nil {
		return nil, err
	}
	cluster := active.Cluster()
	return []string{cluster.APIServer().Image(), cluster.ControllerManager().Image(), cluster.Scheduler().Image()}, nil
}

func (n *connection) pullTogether(ctx context.Context, images []string) error {
	failures := make([]error, len(images))
	var pulling sync.WaitGroup
	for i, image := range images {
		// In Talos's log, the retries of such an image would pass for those of its own service's.
		if !pullError.MatchString(fmt.Sprintf("%s %q", pullRetried, image)) {
			pulling.Go(func() { failures[i] = n.pull(ctx, image) })
		}
	}
	pulling.Wait()
	return errors.Join(failures...)
}

func (n *connection) pull(ctx context.Context, image string) error {
	ctx, cancel := context.WithTimeout(ctx, pullTimeout)
	defer cancel()
	if _, err := n.machine.ImagePull(ctx, &machineapi.ImagePullRequest{Namespace: common.ContainerdNamespace_NS_CRI, Reference: image}); err != nil {
		return fmt.Errorf("%s: %s", image, message(err))
	}
	return nil
}
