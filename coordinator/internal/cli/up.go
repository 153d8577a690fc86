package cli

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/furrow-dev/furrow/coordinator/internal/spec"
	"github.com/furrow-dev/furrow/coordinator/internal/statedir"
	"github.com/furrow-dev/furrow/coordinator/internal/status"
	"github.com/furrow-dev/furrow/coordinator/internal/view"
	"github.com/furrow-dev/furrow/coordinator/internal/workstation"
)

const (
	defaultUpTimeout = time.Hour
	redrawGap        = 50 * time.Millisecond
)

type upFlags struct {
	timeout        time.Duration
	metricsAddress string
	plain, yes     bool
	output         format
}

func (a *app) upCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "up -f FILE",
		Short: "Create, resume or change a cluster",
		Long: "Create, resume or change a cluster. A blocker in preflight ends the run. Later blockers are shown while it\n" +
			"waits, and clear once fixed. A run that fails or is interrupted deletes nothing: run it again to go on.",
		Example: "  furrow up -f cluster.yaml\n  furrow up -f cluster.yaml --timeout 20m -o json",
		Args:    cobra.NoArgs,
	}
	var flags upFlags
	path, output := fileFlag(command), formatFlag(command)
	command.Flags().DurationVar(&flags.timeout, "timeout", defaultUpTimeout, "how long to wait for Ready; 0 waits for ever")
	command.Flags().StringVar(&flags.metricsAddress, "metrics-address", "", "HOST:PORT for metrics and the status page (default a free port on loopback)")
	command.Flags().BoolVar(&flags.plain, "plain", false, "print lines, even on a terminal")
	command.Flags().BoolVarP(&flags.yes, "yes", "y", false, "approve the removal of the workers that the file no longer has")
	command.RunE = a.run(func(ctx context.Context, root statedir.Root, _ []string) error {
		wanted, err := a.loadSpec(*path)
		if err != nil {
			return err
		}
		flags.output = *output
		return a.up(ctx, root, wanted, flags)
	})
	return command
}

func (a *app) up(ctx context.Context, root statedir.Root, wanted spec.Spec, flags upFlags) error {
	if flags.timeout < 0 {
		return badInput("--timeout %s is negative: give a duration such as 30m, or 0 to wait for ever", flags.timeout)
	}
	limited := ctx
	if flags.timeout > 0 {
		var cancel context.CancelFunc
		limited, cancel = context.WithTimeoutCause(ctx, flags.timeout,
			blockedError(fmt.Sprintf("not Ready after %s. Nothing was deleted: run the same command to go on.", flags.timeout)))
		defer cancel()
	}

	feed := status.NewFeed()
	stopShowing := a.show(feed, flags.plain)
	err := workstation.Up(limited, workstation.UpOptions{
		Root: root, Spec: wanted, ApproveRemovals: flags.yes, MetricsAddress: flags.metricsAddress, Feed: feed,
	})
	stopShowing()

	if err != nil && ctx.Err() != nil {
		err = errors.New("interrupted. Nothing was deleted: run the same command to go on")
	}
	state, started := feed.Latest()
	if !started || errors.As(err, new(workstation.InputError)) {
		return err
	}
	if err == nil {
		err = blockedBy(state.Report)
	}
	return errors.Join(err, a.printOutcome(state.Report, flags.output))
}

// show displays the feed on standard error until the returned function is called.
func (a *app) show(feed *status.Feed, plain bool) (stop func()) {
	progress := view.NewProgress(a.Err, plain)
	ctx, cancel := context.WithCancel(context.Background())
	var showing sync.WaitGroup
	showing.Go(func() {
		for state := range feed.States(ctx, redrawGap) {
			progress.Show(state.Report)
		}
	})
	return func() {
		cancel()
		showing.Wait()
		if state, ok := feed.Latest(); ok {
			progress.Show(state.Report)
		}
		progress.Close()
	}
}

func (a *app) printOutcome(report status.Report, output format) error {
	if output == formatJSON {
		return printJSON(a.Out, report)
	}
	style, name := view.StyleFor(a.Out), report.Cluster
	switch report.Phase {
	case status.Preflight:
		return printLines(a.Out, append(style.Findings(report.Findings, report.ObservedAt), "", "Preflight did not pass, so this run created nothing."))
	case status.Ready:
		return printLines(a.Out, append(style.Report(report), "",
			fmt.Sprintf("Cluster %s is ready and manages itself. Next:", name),
			fmt.Sprintf("  %s > %s.kubeconfig", a.commandLine("kubeconfig %s", name), name),
			fmt.Sprintf("  kubectl --kubeconfig %s.kubeconfig get nodes", name),
			"  "+a.commandLine("status %s", name),
		))
	}
	return printLines(a.Out, append(style.Report(report), "", "Next:", "  "+a.commandLine("status %s --watch", name)))
}
