package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/furrow-dev/furrow/coordinator/internal/capimove"
	"github.com/furrow-dev/furrow/coordinator/internal/finding"
	"github.com/furrow-dev/furrow/coordinator/internal/view"
	"github.com/furrow-dev/furrow/coordinator/internal/workstation"
)

type pivotCAPIFlags struct {
	from, fromContext, to, toContext, namespace string
	dryRun, abort                               bool
	timeout                                     time.Duration
	output                                      *format
}

func (a *app) pivotCAPICommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "capi --from KUBECONFIG --to KUBECONFIG",
		Short: "Move Cluster API objects to another management cluster",
		Long: "Move Cluster API objects of any provider to another management cluster: check, pause the source, copy, verify,\n" +
			"commit, and unpause the target. The source is left paused, and nothing is deleted from it.\n" +
			"Run it again to resume. Until the commit, --abort undoes it.",
		Example: "  furrow pivot capi --from kind.yaml --to mgmt.yaml --dry-run\n  furrow pivot capi --from kind.yaml --to mgmt.yaml\n" +
			"  furrow pivot capi --from kind.yaml --to mgmt.yaml --abort",
		Args: cobra.NoArgs,
	}
	f := pivotCAPIFlags{output: formatFlag(command)}
	flags := command.Flags()
	flags.StringVar(&f.from, "from", "", "`KUBECONFIG` of the cluster that has the objects")
	flags.StringVar(&f.fromContext, "from-context", "", "its context (default the current one)")
	flags.StringVar(&f.to, "to", "", "`KUBECONFIG` of the cluster that is to have them")
	flags.StringVar(&f.toContext, "to-context", "", "its context (default the current one)")
	flags.StringVarP(&f.namespace, "namespace", "n", "", "move only this namespace (default all)")
	flags.BoolVar(&f.dryRun, "dry-run", false, "check both clusters and list what would move; change nothing")
	flags.BoolVar(&f.abort, "abort", false, "undo a move that is not yet committed")
	flags.DurationVar(&f.timeout, "timeout", 10*time.Minute, "how long to wait for the source's providers to let go, and for the target's to take over")
	command.MarkFlagsMutuallyExclusive("dry-run", "abort")
	command.RunE = func(command *cobra.Command, _ []string) error {
		a.started = true
		move, err := f.move()
		if err != nil {
			return badInput("%w", err)
		}
		move.Progress = func(line string) { fmt.Fprintln(a.Err, view.Clean(line)) }
		return a.pivotCAPI(command.Context(), move, f)
	}
	return command
}

func (f pivotCAPIFlags) move() (move capimove.Move, err error) {
	move = capimove.Move{Namespace: f.namespace, Timeout: f.timeout}
	switch {
	case f.from == "" || f.to == "":
		return move, errors.New("name both clusters: --from KUBECONFIG --to KUBECONFIG")
	case f.timeout < 0:
		return move, errors.New("--timeout must not be negative")
	case f.namespace != "" && len(validation.IsDNS1123Label(f.namespace)) > 0:
		return move, fmt.Errorf("--namespace %q is not the name of a namespace", f.namespace)
	}
	if move.From, err = capimove.Connect(f.from, f.fromContext); err != nil {
		return move, err
	}
	move.To, err = capimove.Connect(f.to, f.toContext)
	return move, err
}

func (a *app) pivotCAPI(ctx context.Context, move capimove.Move, f pivotCAPIFlags) error {
	act := move.Run
	if f.dryRun {
		act = move.DryRun
	} else if f.abort {
		act = move.Abort
	}
	report, err := act(ctx)
	switch {
	case errors.As(err, new(capimove.InputError)):
		return badInput("%w", err)
	case errors.As(err, new(capimove.NotFoundError)):
		return workstation.NotFoundError{Message: err.Error()}
	case err != nil:
		return fmt.Errorf("%w\n%s", err, moveStanding(report.Phase))
	case finding.AnyBlocker(report.Findings):
		err = blockedError("")
	}
	if *f.output == formatJSON {
		return errors.Join(printJSON(a.Out, report), err)
	}
	var lines []string
	if f.dryRun && len(report.Objects) > 0 {
		lines = append(lines, fmt.Sprintf("%d objects would move:", len(report.Objects)))
		for _, ref := range report.Objects {
			lines = append(lines, view.Clean("  "+ref.String()))
		}
		lines = append(lines, "")
	}
	if len(report.Findings) > 0 {
		lines = append(append(lines, view.StyleFor(a.Out).Findings(report.Findings, time.Now())...), "")
	}
	return errors.Join(printLines(a.Out, append(lines, moveStanding(report.Phase))), err)
}

// moveStanding says which side runs, and what to do next.
func moveStanding(phase capimove.Phase) string {
	switch phase {
	case capimove.Copying:
		return "The move is not committed, and the source may be paused. Run this again to go on, or with --abort to undo it."
	case capimove.Committed:
		return "The move is committed. Keep the source, paused as it is, and run this again to finish."
	case capimove.Done:
		return "The target manages the Clusters now. The source keeps its objects, paused: never unpause or delete them.\n" +
			"Discard the source as a whole, as with `kind delete cluster`."
	case capimove.Aborting:
		return "The abort has not finished. Run this again with --abort."
	case capimove.Aborted:
		return "The source manages the Clusters. Its last move was aborted."
	}
	return "Nothing was changed."
}
