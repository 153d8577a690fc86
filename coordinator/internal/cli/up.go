package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/furrow-dev/furrow/coordinator/internal/addons"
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
	output         *format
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
	path, flags := fileFlag(command), waitFlags(command)
	command.Flags().BoolVarP(&flags.yes, "yes", "y", false, "approve the removal of the nodes that the file no longer has")
	command.RunE = a.run(func(ctx context.Context, root statedir.Root, _ []string) error {
		file, err := a.loadFile(*path)
		if err != nil {
			return err
		}
		return a.up(ctx, root, file, *flags)
	})
	return command
}

// waitFlags adds the flags of a command that waits for Ready.
func waitFlags(command *cobra.Command) *upFlags {
	flags := &upFlags{output: formatFlag(command)}
	command.Flags().DurationVar(&flags.timeout, "timeout", defaultUpTimeout, "how long to wait for Ready; 0 waits for ever")
	command.Flags().StringVar(&flags.metricsAddress, "metrics-address", "", "HOST:PORT for metrics and the status page (default a free port on loopback)")
	command.Flags().BoolVar(&flags.plain, "plain", false, "print lines, even on a terminal")
	return flags
}

func (a *app) up(ctx context.Context, root statedir.Root, file spec.File, flags upFlags) error {
	return a.converge(ctx, workstation.UpOptions{Root: root, Spec: file.Spec, Files: file.Contents, ApproveRemovals: flags.yes}, flags)
}

func (a *app) converge(ctx context.Context, options workstation.UpOptions, flags upFlags) error {
	return a.untilReady(ctx, flags, func(ctx context.Context, feed *status.Feed) error {
		options.MetricsAddress, options.Feed = flags.metricsAddress, feed
		return workstation.Up(ctx, options)
	})
}

// untilReady shows the progress of work that ends with a Ready cluster, and then its outcome.
func (a *app) untilReady(ctx context.Context, flags upFlags, work func(context.Context, *status.Feed) error) error {
	if flags.timeout < 0 {
		return badInput("--timeout %s is negative: give a duration such as 30m, or 0 to wait for ever", flags.timeout)
	}
	limited := ctx
	if flags.timeout > 0 {
		var cancel context.CancelFunc
		limited, cancel = context.WithTimeoutCause(ctx, flags.timeout,
			blockedError(fmt.Sprintf("not Ready after %s. Run the same command to go on.", flags.timeout)))
		defer cancel()
	}

	feed := status.NewFeed()
	stopShowing := a.show(feed, flags.plain)
	err := work(limited, feed)
	stopShowing()

	if err != nil && ctx.Err() != nil {
		err = errors.New("interrupted. Run the same command to go on")
	}
	state, started := feed.Latest()
	if !started || errors.As(err, new(workstation.InputError)) {
		return err
	}
	if err == nil {
		err = blockedBy(state.Report)
	}
	return errors.Join(err, a.printOutcome(state, *flags.output))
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

func (a *app) printOutcome(state status.State, output format) error {
	report := state.Report
	if output == formatJSON {
		return printJSON(a.Out, report)
	}
	style, name := view.StyleFor(a.Out), report.Cluster
	switch report.Phase {
	case status.Preflight:
		return printLines(a.Out, append(style.Findings(report.Findings, report.ObservedAt), "", "Preflight did not pass, so this run created nothing."))
	case status.Ready:
		return printLines(a.Out, slices.Concat(style.Report(report), []string{"",
			fmt.Sprintf("Cluster %s is ready and manages itself. Next:", name),
			fmt.Sprintf("  %s > %s.kubeconfig", a.commandLine("kubeconfig %s", name), name),
			fmt.Sprintf("  kubectl --kubeconfig %s.kubeconfig get nodes", name),
			"  " + a.commandLine("status %s", name),
		}, addons.Advice(state.Record.AddonSpec())))
	}
	return printLines(a.Out, append(style.Report(report), "", "Next:", "  "+a.commandLine("status %s --watch", name)))
}
