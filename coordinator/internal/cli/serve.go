package cli

import (
	"context"
	"log/slog"
	"net/netip"
	"os"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/furrow-dev/furrow/coordinator/internal/incluster"
	"github.com/furrow-dev/furrow/coordinator/internal/statedir"
	"github.com/furrow-dev/furrow/coordinator/internal/steps"
)

func (a *app) serveCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "serve",
		Short:   "Run the in-cluster coordinator; up deploys it",
		Example: "  furrow serve --cluster demo --node-name demo-cp-0 --node-address 192.0.2.10",
		Args:    cobra.NoArgs,
	}
	var options incluster.Options
	flags := command.Flags()
	flags.StringVar(&options.Cluster, "cluster", "", "the FurrowCluster resource's name")
	flags.StringVar(&options.NodeName, "node-name", "", "the control plane that this runs on")
	flags.TextVar(&options.NodeAddress, "node-address", netip.Addr{}, "that node's address")
	flags.StringVar(&options.ImagesFrom, "images-from", "", "a coordinator's registry, for images that no control plane has")
	command.RunE = a.run(func(ctx context.Context, root statedir.Root, _ []string) error {
		if options.Cluster == "" || options.NodeName == "" || !options.NodeAddress.IsValid() {
			return badInput("serve needs --cluster, --node-name and --node-address; it runs in the pod that `furrow up` deploys")
		}
		options.DeployedAt, _ = strconv.ParseInt(os.Getenv(steps.EpochVariable), 10, 64) // unset in a pod that an earlier release deployed
		options.StateDir, options.Log = string(root), slog.New(slog.NewTextHandler(a.Err, nil))
		if err := incluster.Serve(ctx, options); ctx.Err() == nil {
			return err
		}
		return nil
	})
	return command
}
