package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/furrow-dev/furrow/coordinator/internal/statedir"
	"github.com/furrow-dev/furrow/coordinator/internal/view"
	"github.com/furrow-dev/furrow/coordinator/internal/workstation"
)

func (a *app) pivotCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "pivot NAME --back",
		Short: "Return a cluster's ownership to this workstation, or move Cluster API objects",
		Long: "Return ownership to this workstation. It needs only Harvester, so it works when the cluster is dead. The cluster\n" +
			"runs on, and nothing changes it until `furrow up`, which ends by handing it over again.",
		Example: "  furrow pivot demo --back",
		Args:    oneName,
	}
	back := command.Flags().Bool("back", false, "take ownership from the cluster")
	command.RunE = a.run(func(ctx context.Context, root statedir.Root, args []string) error {
		if !*back {
			return badInput("pass --back to take ownership from the cluster; `furrow up` is what hands it over")
		}
		taken, err := workstation.TakeBack(ctx, root, args[0])
		switch {
		case err != nil:
			return err
		case taken.Already:
			return printLines(a.Out, []string{"The workstation already owns cluster " + args[0] + "."})
		case taken.Stale != nil:
			fmt.Fprintln(a.Err, "note: "+view.Clean(taken.Stale.Error())+"; the workstation's copy of the record stands")
		}
		return printLines(a.Out, []string{"The workstation owns cluster " + args[0] + ". It does not heal or back itself up until `furrow up` hands it over again."})
	})
	command.AddCommand(a.pivotCAPICommand())
	return command
}
