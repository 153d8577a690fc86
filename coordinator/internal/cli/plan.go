package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/furrow-dev/furrow/coordinator/internal/finding"
	"github.com/furrow-dev/furrow/coordinator/internal/spec"
	"github.com/furrow-dev/furrow/coordinator/internal/statedir"
	"github.com/furrow-dev/furrow/coordinator/internal/status"
	"github.com/furrow-dev/furrow/coordinator/internal/view"
	"github.com/furrow-dev/furrow/coordinator/internal/workstation"
)

const planTimeout = 10 * time.Minute

func (a *app) planCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "plan -f FILE",
		Short:   "Run the preflight checks, and show what up would do; changes nothing",
		Example: "  furrow plan -f cluster.yaml",
		Args:    cobra.NoArgs,
	}
	path, output := fileFlag(command), formatFlag(command)
	command.RunE = a.run(func(ctx context.Context, root statedir.Root, _ []string) error {
		wanted, err := a.loadFile(*path)
		if err != nil {
			return err
		}
		return a.plan(ctx, root, wanted, *output)
	})
	return command
}

func (a *app) plan(ctx context.Context, root statedir.Root, wanted spec.File, output format) error {
	ctx, cancel := context.WithTimeoutCause(ctx, planTimeout, blockedError(fmt.Sprintf("preflight did not finish in %s", planTimeout)))
	defer cancel()
	plan, err := workstation.MakePlan(ctx, root, wanted)
	if err != nil {
		return err
	}
	if output == formatJSON {
		err = printJSON(a.Out, plan)
	} else {
		err = printLines(a.Out, a.planLines(plan))
	}
	return errors.Join(err, blockedBy(plan.Report))
}

func (a *app) planLines(plan workstation.Plan) []string {
	lines := []string{fmt.Sprintf("Cluster %s is as its file says: up would change nothing.", plan.Cluster)}
	if len(plan.Changes) > 0 {
		lines = []string{fmt.Sprintf("For cluster %s, up would:", plan.Cluster)}
	}
	for _, change := range plan.Changes {
		line := fmt.Sprintf("  %-8s %s %s", change.Action, change.Kind, change.Name)
		if change.Detail != "" {
			line += " (" + change.Detail + ")"
		}
		lines = append(lines, view.Clean(line))
	}
	if preflight := plan.Steps[0]; preflight.Active() && !finding.AnyBlocker(plan.Findings) {
		lines = append(lines, "", "It would first wait for "+view.Clean(preflight.WaitingFor)+".")
	}
	if len(plan.Findings) > 0 {
		lines = append(append(lines, ""), view.StyleFor(a.Out).Findings(plan.Findings, plan.ObservedAt)...)
	}
	return lines
}

// blockedBy returns an error if the report, which has been printed, holds a blocker.
func blockedBy(report status.Report) error {
	if finding.AnyBlocker(report.Findings) {
		return blockedError("")
	}
	return nil
}
