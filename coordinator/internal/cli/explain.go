package cli

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/furrow-dev/furrow/coordinator/internal/bundle"
	"github.com/furrow-dev/furrow/coordinator/internal/status"
	"github.com/furrow-dev/furrow/coordinator/internal/view"
	"github.com/furrow-dev/furrow/coordinator/internal/workstation"
)

func (a *app) explainCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "explain BUNDLE",
		Short: "Diagnose a saved bundle, offline",
		Long: "Show the steps, nodes and findings of the moment that `furrow bundle` saved. It contacts nothing, and needs no\n" +
			"state directory. Like status, it exits 4 when there is a blocker. BUNDLE is a file, or - for standard input.",
		Example: "  furrow explain demo.tar.gz\n  furrow explain demo.tar.gz -o json",
		Args: func(command *cobra.Command, args []string) error {
			if len(args) != 1 {
				return fmt.Errorf("give one bundle: %s", command.UseLine())
			}
			return nil
		},
	}
	output := formatFlag(command)
	command.RunE = func(_ *cobra.Command, args []string) error {
		a.started = true
		if args[0] == "-" {
			return a.explain("standard input", a.In, *output)
		}
		file, err := os.Open(args[0])
		if errors.Is(err, fs.ErrNotExist) {
			return workstation.NotFoundError{Message: fmt.Sprintf("no file %s: give the one that `furrow bundle NAME` wrote", args[0])}
		} else if err != nil {
			return workstation.InputError{Err: err}
		}
		defer file.Close()
		return a.explain(args[0], file, *output)
	}
	return command
}

func (a *app) explain(name string, archive io.Reader, output format) error {
	var report status.Report
	saved, err := bundle.Read(archive)
	if err == nil {
		report, err = saved.Explain()
	}
	if err != nil {
		// The cause may quote the archive, so it is kept to one line.
		return badInput("read %s: %s", name, view.Clean(err.Error()))
	}
	fmt.Fprintf(a.Err, "As observed at %s, and saved by Furrow %s.\n", report.ObservedAt.UTC().Format(time.RFC3339), view.Clean(saved.Manifest.Furrow))
	changes := status.Compare(saved.State.Report, report)
	for _, f := range changes.Raised {
		fmt.Fprintln(a.Err, view.Clean(fmt.Sprintf("note: this Furrow finds %s for %s, which the bundle's own report lacks", f.Code, f.Subject)))
	}
	for _, f := range changes.Cleared {
		fmt.Fprintln(a.Err, view.Clean(fmt.Sprintf("note: the bundle's own report has %s for %s, which this Furrow does not find", f.Code, f.Subject)))
	}
	if output == formatJSON {
		return errors.Join(printJSON(a.Out, report), blockedBy(report))
	}
	return errors.Join(printLines(a.Out, view.StyleFor(a.Out).Report(report)), blockedBy(report))
}
