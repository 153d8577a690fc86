package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/furrow-dev/furrow/coordinator/internal/statedir"
	"github.com/furrow-dev/furrow/coordinator/internal/timeline"
	"github.com/furrow-dev/furrow/coordinator/internal/view"
	"github.com/furrow-dev/furrow/coordinator/internal/workstation"
)

func (a *app) timelineCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "timeline NAME",
		Short: "Show where the time of a cluster's build went",
		Long: "Show when each step began, how long it took, and which steps were on the critical path.\n" +
			"The build comes first, then each later change. It also works while up runs.",
		Example: "  furrow timeline demo\n  furrow timeline demo -o json",
		Args:    oneName,
	}
	output := formatFlag(command)
	command.RunE = a.run(func(ctx context.Context, root statedir.Root, args []string) error {
		state, err := workstation.Current(ctx, root, args[0])
		if err != nil {
			return err
		}
		runs := timeline.Of(state.Report)
		if *output == formatJSON {
			return printJSON(a.Out, runs)
		}
		return printLines(a.Out, view.StyleFor(a.Out).Timeline(runs))
	})
	return command
}
