package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/furrow-dev/furrow/coordinator/internal/diagnosis"
	"github.com/furrow-dev/furrow/coordinator/internal/spec"
	"github.com/furrow-dev/furrow/coordinator/internal/statedir"
	"github.com/furrow-dev/furrow/coordinator/internal/talos"
	"github.com/furrow-dev/furrow/coordinator/internal/view"
)

func fileFlag(command *cobra.Command) *string {
	return command.Flags().StringP("file", "f", "", "the cluster file")
}

// loadSpec is loadFile for a command that needs no local file's contents.
func (a *app) loadSpec(path string, options ...spec.Option) (spec.Spec, error) {
	file, err := a.loadFile(path, options...)
	return file.Spec, err
}

// loadFile reads a cluster file with the local files that it names, and prints its notes.
func (a *app) loadFile(path string, options ...spec.Option) (spec.File, error) {
	if path == "" {
		return spec.File{}, badInput("no cluster file: pass -f FILE")
	}
	machineConfigs := spec.WithCheck(func(s spec.Spec, files spec.Contents) []spec.Problem {
		return talos.Check(context.Background(), s, files) // the files are in memory, so nothing waits
	})
	file, err := spec.Load(path, append(options, diagnosis.SpecKeys(), machineConfigs)...)
	for _, note := range file.Notes {
		fmt.Fprintln(a.Err, "note: "+view.Clean(note.String()))
	}
	return file, err
}

func (a *app) validateCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "validate -f FILE",
		Short:   "Check a cluster file offline, and list every problem",
		Example: "  furrow validate -f cluster.yaml\n  furrow validate -f cluster.yaml -o json   # the spec with its defaults filled in",
		Args:    cobra.NoArgs,
	}
	path, output := fileFlag(command), formatFlag(command)
	command.RunE = a.run(func(context.Context, statedir.Root, []string) error {
		resolved, err := a.loadSpec(*path)
		var invalid *spec.Invalid
		switch {
		case errors.As(err, &invalid) && *output == formatJSON:
			return errors.Join(err, printJSON(a.Out, map[string][]spec.Problem{"problems": invalid.Problems}))
		case err != nil:
			return err
		case *output == formatJSON:
			return printJSON(a.Out, resolved)
		}
		cluster := resolved.Cluster
		_, err = fmt.Fprintf(a.Out, "%s is valid: cluster %s, %s and %s\n", view.Clean(*path), cluster.Name,
			count(cluster.ControlPlane.Replicas, "control plane"), count(len(resolved.Nodes())-cluster.ControlPlane.Replicas, "worker"))
		return err
	})
	return command
}

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

func (a *app) schemaCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "schema",
		Short:   "Print a JSON Schema of the cluster file, for editors",
		Example: "  furrow schema > furrow.schema.json",
		Args:    cobra.NoArgs,
		RunE: a.run(func(context.Context, statedir.Root, []string) error {
			schema, err := spec.Schema(diagnosis.SpecKeys())
			if err != nil {
				return err
			}
			_, err = a.Out.Write(schema)
			return err
		}),
	}
}
