package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/furrow-dev/furrow/coordinator/internal/statedir"
	"github.com/furrow-dev/furrow/coordinator/internal/status"
	"github.com/furrow-dev/furrow/coordinator/internal/view"
	"github.com/furrow-dev/furrow/coordinator/internal/workstation"
)

func (a *app) statusCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "status NAME",
		Short:   "Show a cluster's steps, nodes and findings, live",
		Long:    "Show a cluster's steps, nodes and findings, live: while up runs, after it has died, and after the pivot.\nIt exits 4 when there is a blocker.",
		Example: "  furrow status demo\n  furrow status demo --watch\n  furrow status demo -o json",
		Args:    oneName,
	}
	output := formatFlag(command)
	watch := command.Flags().BoolP("watch", "w", false, "keep showing changes; with -o json, one object to a line")
	raw := command.Flags().Bool("snapshot", false, "print, as JSON, the report with the record and the Snapshot behind it; their form may change")
	command.MarkFlagsMutuallyExclusive("watch", "snapshot")
	command.RunE = a.run(func(ctx context.Context, root statedir.Root, args []string) error {
		if *watch {
			return a.watchStatus(ctx, root, args[0], *output)
		}
		state, err := workstation.Current(ctx, root, args[0])
		if err != nil {
			return err
		}
		if *raw {
			return errors.Join(printJSON(a.Out, state), blockedBy(state.Report))
		}
		return errors.Join(a.printStatus(state.Report, *output), blockedBy(state.Report))
	})
	return command
}

func (a *app) printStatus(report status.Report, output format) error {
	if output == formatJSON {
		return printJSON(a.Out, report)
	}
	lines := view.StyleFor(a.Out).Report(report)
	if report.MetricsURL != "" {
		lines = append(lines, "", "Metrics: "+view.Clean(report.MetricsURL))
	}
	if age := time.Since(report.ObservedAt); report.Phase == status.Preflight && !report.Acting && age > time.Second {
		lines = append(lines, "", fmt.Sprintf("This is how the last up ended, %s ago. To check again: %s", age.Round(time.Second), a.commandLine("plan -f FILE")))
	} else if !report.Acting && report.Phase != status.Ready {
		lines = append(lines, "", "Nothing is working on this cluster. To go on: "+a.commandLine("up -f FILE"))
	}
	return printLines(a.Out, lines)
}

func (a *app) watchStatus(ctx context.Context, root statedir.Root, name string, output format) error {
	var (
		progress = view.NewProgress(a.Out, false)
		encoder  = json.NewEncoder(a.Out)
		writeErr error
	)
	err := workstation.Watch(ctx, root, name, func(state status.State) bool {
		if output == formatJSON {
			writeErr = encoder.Encode(state.Report)
		} else {
			progress.Show(state.Report)
		}
		return writeErr == nil
	})
	if ctx.Err() != nil {
		err = nil // an interrupt is how a watch ends
	}
	return errors.Join(err, writeErr)
}
