package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/furrow-dev/furrow/coordinator/internal/doctor"
	"github.com/furrow-dev/furrow/coordinator/internal/doctor/api"
	"github.com/furrow-dev/furrow/coordinator/internal/finding"
	"github.com/furrow-dev/furrow/coordinator/internal/view"
	"github.com/furrow-dev/furrow/coordinator/internal/web"
)

type doctorFlags struct {
	kubeconfig, context, namespace, name, moveTarget string
	beforeUpgrade, watch, yes                        bool
	fix, metricsAddress                              string
	holdOff, interval, timeout                       time.Duration
	output                                           *format
}

func (a *app) doctorCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "doctor --kubeconfig FILE",
		Short: "Explain stalls on a cluster that Furrow did not build",
		Long: "Explain stalls on any cluster: Harvester upgrades, Rancher node pools, tenant clusters and Cluster API pivots.\n" +
			"It only reads, unless --fix is given, and exits 4 when there is a blocker.",
		Example: "  furrow doctor --kubeconfig harvester.yaml\n  furrow doctor --kubeconfig harvester.yaml --before-upgrade\n" +
			"  furrow doctor --kubeconfig harvester.yaml --fix HelmReleaseLocked\n  furrow doctor --kubeconfig mgmt.yaml --watch",
		Args: cobra.NoArgs,
	}
	f := doctorFlags{output: formatFlag(command)}
	flags := command.Flags()
	flags.StringVar(&f.kubeconfig, "kubeconfig", "", "the cluster to examine")
	flags.StringVar(&f.context, "context", "", "the kubeconfig's context (default its current one)")
	flags.StringVarP(&f.namespace, "namespace", "n", "", "where to look if listing all namespaces is forbidden (default the context's)")
	flags.StringVar(&f.name, "name", "", "the cluster's name in output and metrics (default the kubeconfig's)")
	flags.StringVar(&f.moveTarget, "move-target", "", "kubeconfig of the cluster that a clusterctl move goes to, for comparison")
	flags.BoolVar(&f.beforeUpgrade, "before-upgrade", false, "make a blocker of whatever would stop a Harvester upgrade")
	flags.DurationVar(&f.holdOff, "hold-off", 0, "how long a condition must have lasted to be a finding (default each check's own)")
	flags.StringVar(&f.fix, "fix", "", "fix the findings of this `CODE`, where that is safe")
	flags.BoolVarP(&f.yes, "yes", "y", false, "with --fix, do not ask")
	flags.DurationVar(&f.timeout, "timeout", 3*time.Minute, "with --fix, how long to wait for a change's effect")
	flags.BoolVarP(&f.watch, "watch", "w", false, "keep examining, and serve the findings as metrics")
	flags.DurationVar(&f.interval, "interval", time.Minute, "with --watch, the pause between examinations")
	flags.StringVar(&f.metricsAddress, "metrics-address", "", "with --watch, HOST:PORT for metrics (default a free port on loopback)")
	command.MarkFlagsMutuallyExclusive("fix", "watch")
	command.RunE = func(command *cobra.Command, _ []string) error {
		a.started = true
		d, err := f.doctor(flags.Changed("hold-off"))
		switch {
		case err != nil:
			return badInput("%w", err)
		case flags.Changed("fix"):
			return a.fix(command.Context(), d, f)
		case f.watch:
			return a.watchFindings(command.Context(), d, f)
		}
		return a.examine(command.Context(), d, *f.output)
	}
	return command
}

func (f doctorFlags) doctor(hasHoldOff bool) (doctor.Doctor, error) {
	d := doctor.Doctor{BeforeUpgrade: f.beforeUpgrade}
	switch {
	case f.kubeconfig == "":
		return d, errors.New("name the cluster to examine with --kubeconfig FILE")
	case f.holdOff < 0 || f.timeout < 0 || f.interval <= 0:
		return d, errors.New("--interval must be positive, and --hold-off and --timeout not negative")
	case hasHoldOff:
		d.HoldOff = &f.holdOff
	}
	var err error
	if d.Cluster, err = api.Connect(f.kubeconfig, f.context); err != nil {
		return d, err
	}
	d.Cluster.Name = strings.ToValidUTF8(cmp.Or(f.name, d.Cluster.Name), "?")
	d.Cluster.Namespace = cmp.Or(f.namespace, d.Cluster.Namespace)
	if f.moveTarget != "" {
		d.MoveTarget, err = api.Connect(f.moveTarget, "")
	}
	return d, err
}

func (a *app) examine(ctx context.Context, d doctor.Doctor, output format) error {
	report := d.Examine(ctx)
	if err := ctx.Err(); err != nil {
		return fmt.Errorf("examine %s: %w", report.Server, err)
	}
	var blocked error
	if finding.AnyBlocker(report.Findings) {
		blocked = blockedError("")
	}
	if output == formatJSON {
		return errors.Join(printJSON(a.Out, report), blocked)
	}
	return errors.Join(printLines(a.Out, doctorLines(view.StyleFor(a.Out), report)), blocked)
}

// watchFindings prints a report whenever it names other things than the last.
func (a *app) watchFindings(ctx context.Context, d doctor.Doctor, f doctorFlags) error {
	listener, err := net.Listen("tcp", cmp.Or(f.metricsAddress, "127.0.0.1:0"))
	if err != nil {
		return badInput("--metrics-address: %w; give a free HOST:PORT, such as 127.0.0.1:9471", err)
	}
	watcher := &doctor.Watcher{Doctor: d, Interval: f.interval}
	servers := web.Servers{Log: slog.New(slog.NewTextHandler(a.Err, nil))}
	servers.Serve(listener, nil, watcher.Handler())
	defer servers.Close()
	fmt.Fprintf(a.Err, "Metrics: http://%s/metrics\n", listener.Addr())

	var last *doctor.Report
	same := func(a, b finding.Finding) bool {
		return a.Code == b.Code && a.Subject == b.Subject && a.Severity == b.Severity
	}
	return watcher.Run(ctx, func(report doctor.Report) error {
		if last != nil && slices.EqualFunc(last.Findings, report.Findings, same) && len(last.NotChecked) == len(report.NotChecked) {
			return nil
		}
		last = &report
		if *f.output == formatJSON {
			return json.NewEncoder(a.Out).Encode(report)
		}
		lines := doctorLines(view.StyleFor(a.Out), report)
		return printLines(a.Out, slices.Concat([]string{report.ExaminedAt.Format(time.RFC3339)}, lines, []string{""}))
	})
}

func doctorLines(style view.Style, report doctor.Report) []string {
	kinds := joined(report.Kinds)
	if kinds == "" && len(report.Findings) == 0 {
		kinds = "none of the kinds of cluster that doctor knows"
	}
	lines := []string{view.Clean(fmt.Sprintf("%s at %s: %s", report.Cluster, report.Server, cmp.Or(kinds, "unknown"))), ""}
	lines = append(lines, style.Findings(report.Findings, time.Now())...)
	if len(report.Findings) == 0 {
		lines = append(lines, "No findings.")
	}
	if len(report.TooRecent) > 0 {
		lines = append(lines, "", "Too recent to call stuck (--hold-off 0 shows them in full):")
	}
	for _, f := range report.TooRecent {
		lines = append(lines, view.Clean(fmt.Sprintf("  %s %s", f.Code, f.Subject)))
	}

	var reasons []string
	checks := map[string][]string{}
	for _, n := range report.NotChecked {
		if checks[n.Reason] == nil {
			reasons = append(reasons, n.Reason)
		}
		checks[n.Reason] = append(checks[n.Reason], n.Check)
	}
	if len(reasons) > 0 {
		lines = append(lines, "", "Not checked, or not in full:")
	}
	for _, reason := range reasons {
		lines = append(lines, view.Clean(fmt.Sprintf("  %s (%s)", joined(checks[reason]), reason)))
	}
	return lines
}

func joined[T ~string](items []T) string {
	words := make([]string, len(items))
	for i, item := range items {
		words[i] = string(item)
	}
	return strings.Join(words, ", ")
}
