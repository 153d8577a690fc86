// Package cli is Furrow's command line. Results go to standard output, and progress to standard error.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"strings"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"k8s.io/klog/v2"

	"github.com/furrow-dev/furrow/coordinator/internal/record"
	"github.com/furrow-dev/furrow/coordinator/internal/spec"
	"github.com/furrow-dev/furrow/coordinator/internal/statedir"
	"github.com/furrow-dev/furrow/coordinator/internal/view"
	"github.com/furrow-dev/furrow/coordinator/internal/workstation"
	"github.com/furrow-dev/furrow/harvester"
)

// The exit codes.
const (
	exitDone     = 0
	exitFailure  = 1
	exitBadInput = 2
	exitNotFound = 3
	exitBlocked  = 4
)

// Streams are a process's standard streams.
type Streams struct {
	In       io.Reader
	Out, Err io.Writer
}

// app is what every command shares.
type app struct {
	Streams
	stateDir string
	// started tells a command's own error from cobra's complaints about the command line.
	started bool
}

// blockedError ends a command that a finding or a timeout stopped. Its text may be empty.
type blockedError string

func (e blockedError) Error() string { return string(e) }

// Run runs one command and returns its exit code.
func Run(ctx context.Context, args []string, streams Streams) int {
	// Libraries log what they also return as errors, and would garble the progress view.
	klog.SetLogger(logr.Discard())
	log.SetOutput(io.Discard)

	a := &app{Streams: streams}
	root := a.rootCommand()
	root.SetArgs(args)
	command, err := root.ExecuteContextC(ctx)
	if err == nil {
		return exitDone
	}
	if !a.started {
		err = badInput("%w\nSee `%s --help`.", err, command.CommandPath())
	}
	a.printError(err)
	return exitCode(err)
}

func (a *app) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "furrow",
		Short: "Build self-managing Talos Kubernetes clusters on Harvester",
		Long: "Furrow turns one YAML file into a Talos Kubernetes cluster on Harvester that manages itself.\n\n" +
			"Exit codes: 0 done, 1 unexpected failure, 2 bad input, 3 not found, 4 blocked by a finding or a timeout.",
		Example:       "  furrow plan -f cluster.yaml\n  furrow up -f cluster.yaml\n  furrow status demo",
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetIn(a.In)
	root.SetOut(a.Out)
	root.SetErr(a.Err)
	root.PersistentFlags().StringVar(&a.stateDir, "state-dir", "", "where records and keys are kept (default $FURROW_HOME, else ~/.furrow)")
	root.AddCommand(
		a.initCommand(), a.validateCommand(), a.renderCommand(), a.planCommand(), a.upCommand(), a.statusCommand(),
		a.nodeCommand(), a.pivotCommand(), a.verifyCommand(), a.snapshotCommand(), a.snapshotsCommand(), a.restoreCommand(),
		a.timelineCommand(), a.bundleCommand(), a.explainCommand(),
		a.kubeconfigCommand(), a.talosconfigCommand(), a.destroyCommand(), a.doctorCommand(),
		a.gitopsCommand(), a.stateCommand(), a.imagesCommand(), a.bootstrapCommand(), a.schemaCommand(), a.serveCommand(), a.versionCommand(),
	)
	a.completeNames(root)
	addCompletionCommand(root)
	return root
}

// run adapts a command's body, which gets the state directory.
func (a *app) run(body func(ctx context.Context, root statedir.Root, args []string) error) func(*cobra.Command, []string) error {
	return func(command *cobra.Command, args []string) error {
		a.started = true
		root, err := statedir.Find(a.stateDir)
		if err != nil {
			return workstation.InputError{Err: err}
		}
		return body(command.Context(), root, args)
	}
}

// group makes a command that only holds others, and refuses to be run without one of them.
func group(use, short string, commands ...*cobra.Command) *cobra.Command {
	command := &cobra.Command{Use: use, Short: short, Args: cobra.NoArgs, RunE: func(*cobra.Command, []string) error {
		return errors.New("a subcommand is missing")
	}}
	command.AddCommand(commands...)
	command.Example = examplesOf(command)
	return command
}

// examplesOf gives the first example of each subcommand.
func examplesOf(command *cobra.Command) string {
	var examples []string
	for _, inner := range command.Commands() {
		first, _, _ := strings.Cut(inner.Example, "\n")
		examples = append(examples, first)
	}
	return strings.Join(examples, "\n")
}

func oneName(command *cobra.Command, args []string) error {
	if len(args) != 1 {
		return fmt.Errorf("give one cluster name: %s", command.UseLine())
	}
	return nil
}

func badInput(format string, args ...any) error {
	return workstation.InputError{Err: fmt.Errorf(format, args...)}
}

func (a *app) printError(err error) {
	prefix := "furrow: "
	if errors.As(err, new(*spec.Invalid)) {
		prefix = "" // each line starts with file and line, for editors
	}
	for line := range strings.Lines(err.Error()) {
		fmt.Fprintln(a.Err, prefix+view.Clean(strings.TrimSuffix(line, "\n")))
		prefix = ""
	}
}

func exitCode(err error) int {
	switch {
	case errors.As(err, new(*spec.Invalid)), errors.As(err, new(workstation.InputError)), errors.As(err, new(*record.NewerFormatError)):
		return exitBadInput
	case errors.As(err, new(workstation.NotFoundError)):
		return exitNotFound
	case errors.As(err, new(blockedError)), errors.As(err, new(*statedir.BusyError)), errors.As(err, new(*harvester.HeldError)):
		return exitBlocked
	}
	return exitFailure
}
