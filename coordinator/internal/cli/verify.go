package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/furrow-dev/furrow/coordinator/internal/finding"
	"github.com/furrow-dev/furrow/coordinator/internal/statedir"
	"github.com/furrow-dev/furrow/coordinator/internal/verify"
	"github.com/furrow-dev/furrow/coordinator/internal/view"
)

func (a *app) verifyCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "verify NAME",
		Short: "Prove that a cluster works, by using it",
		Long: "Check a cluster's nodes, VIP, addons, load balancer pool and console. Then start test pods, in a namespace\n" +
			"that is removed again, to prove pod traffic across nodes, a Service, a volume and the ingress.\n" +
			"It exits 4 when a check fails.",
		Example: "  furrow verify demo\n  furrow verify demo --failover -o json\n  furrow verify demo --only volume,addon/longhorn",
		Args:    oneName,
	}
	output := formatFlag(command)
	options := verify.Options{Finished: func(result verify.Result) {
		fmt.Fprintf(a.Err, "%s %s after %.1fs\n", view.Clean(result.Name), result.State, result.Seconds)
	}}
	command.Flags().BoolVar(&options.Failover, "failover", false, "also move the VIP to another control plane, which interrupts the API for some seconds")
	command.Flags().StringSliceVar(&options.Only, "only", nil, "run only these `checks`")
	command.Flags().DurationVar(&options.Timeout, "timeout", 3*time.Minute, "how long to wait for each test pod, for the VIP and for the clean-up")
	command.RunE = a.run(func(ctx context.Context, root statedir.Root, args []string) error {
		if options.Timeout < time.Second {
			return badInput("--timeout: %s is too short to check anything. Give at least 1s", options.Timeout)
		}
		report, err := verify.Run(ctx, root, args[0], options)
		if err == nil {
			err = a.printVerification(report, *output)
		}
		switch failed := report.Count(verify.Failed); {
		case ctx.Err() != nil:
			return errors.New("interrupted")
		case err == nil && failed > 0:
			return blockedError(fmt.Sprintf("%d of %d checks failed", failed, len(report.Checks)))
		}
		return err
	})
	return command
}

func (a *app) printVerification(report verify.Report, output format) error {
	if output == formatJSON {
		return printJSON(a.Out, report)
	}
	width := 0
	for _, check := range report.Checks {
		width = max(width, len(check.Name))
	}
	var lines []string
	for _, check := range report.Checks {
		lines = append(lines, view.Clean(fmt.Sprintf("%-7s  %-*s  %s", check.State, width, check.Name, check.Summary)))
		if check.State == verify.Failed {
			// The evidence and the fix as a finding shows them, without its first line.
			details := []finding.Finding{{Evidence: check.Evidence, Remedy: check.Remedy}}
			lines = append(lines, view.StyleFor(a.Out).Findings(details, time.Now())[1:]...)
		}
	}
	return printLines(a.Out, append(lines, "", fmt.Sprintf("%s: %d passed, %d failed, %d skipped",
		report.Cluster, report.Count(verify.Passed), report.Count(verify.Failed), report.Count(verify.Skipped))))
}
