package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/furrow-dev/furrow/coordinator/internal/statedir"
	"github.com/furrow-dev/furrow/coordinator/internal/view"
	"github.com/furrow-dev/furrow/coordinator/internal/workstation"
)

func (a *app) nodeCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "replace NAME NODE",
		Short: "Delete a node's VM and disks, and make the node anew",
		Long: "Replace a node, dead or alive. A living one is drained first, and a control plane leaves etcd. The command\n" +
			"waits until the new machine has joined; the cluster goes on with the work if it is interrupted.",
		Example: "  furrow node replace demo demo-cp-1\n  furrow node replace demo worker-0 --yes",
		Args:    cobra.ExactArgs(2),
	}
	flags := waitFlags(command)
	command.Flags().BoolVarP(&flags.yes, "yes", "y", false, "do not ask")
	command.RunE = a.run(func(ctx context.Context, root statedir.Root, args []string) error {
		options, err := workstation.Replacement(ctx, workstation.ReplaceOptions{
			Root: root, Cluster: args[0], Node: args[1],
			Approve: func(node, vmUID string) error {
				if flags.yes {
					return nil
				}
				fmt.Fprintf(a.Err, "This deletes VM %s (UID %s) and its disks from Harvester.\n", view.Clean(node), view.Clean(vmUID))
				return a.confirm(ctx, "node", node)
			},
		})
		if err != nil {
			return err
		}
		return a.converge(ctx, options, *flags)
	})
	return group("node", "Work on single nodes", command)
}
