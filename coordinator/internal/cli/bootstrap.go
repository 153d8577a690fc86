package cli

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
	"github.com/spf13/cobra"

	"github.com/furrow-dev/furrow/coordinator/internal/spec"
	"github.com/furrow-dev/furrow/coordinator/internal/statedir"
	"github.com/furrow-dev/furrow/coordinator/internal/workstation"
)

// bootstrapCommand is Butler's spelling of up, so that its scripts work with one word changed.
func (a *app) bootstrapCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "harvester --config FILE",
		Short:   "Run up with Butler's flags, and write the credentials to ~/.butler",
		Example: "  furrow bootstrap harvester --config cluster.yaml",
		Args:    cobra.NoArgs,
	}
	flags := command.Flags()
	path := flags.StringP("config", "c", "", "the cluster file")
	kubeconfig := flags.String("harvester-kubeconfig", "", "use this kubeconfig in place of the file's")
	dryRun := flags.Bool("dry-run", false, "run plan instead")
	plain := flags.Bool("no-tui", false, "print lines, even on a terminal")
	verbose := flags.BoolP("verbose", "v", false, "the same as --no-tui")
	interactive := flags.BoolP("interactive", "i", false, "not supported: use `furrow init`")
	flags.Bool("skip-cleanup", false, "no effect: there is no kind cluster to clean up")
	flags.Bool("local", false, "no effect: the nodes always get the binaries installed with this one")
	flags.String("repo-root", "", "no effect: nothing is built from source")

	command.RunE = a.run(func(ctx context.Context, root statedir.Root, _ []string) error {
		if *interactive || *path == "" {
			return badInput("pass --config FILE: `furrow init` writes one")
		}
		for _, name := range []string{"skip-cleanup", "local", "repo-root"} {
			if flags.Changed(name) {
				fmt.Fprintf(a.Err, "note: --%s has %s\n", name, flags.Lookup(name).Usage)
			}
		}
		wanted, err := a.loadFile(*path, spec.WithKubeconfig(*kubeconfig))
		if err != nil {
			return err
		}
		if *dryRun {
			return a.plan(ctx, root, wanted, formatText)
		}
		if err := a.up(ctx, root, wanted, upFlags{timeout: defaultUpTimeout, plain: *plain || *verbose, output: new(formatText)}); err != nil {
			return err
		}
		return a.writeButlerFiles(ctx, root, wanted.Spec.Cluster.Name)
	})
	return group("bootstrap", "Butler's spelling of up", command)
}

func (a *app) writeButlerFiles(ctx context.Context, root statedir.Root, name string) error {
	cluster, err := workstation.Load(ctx, root, name)
	if err != nil {
		return err
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return err
	}
	dir := filepath.Join(home, ".butler")
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	for _, file := range []struct {
		suffix string
		issue  func() ([]byte, error)
	}{{"-kubeconfig", cluster.Kubeconfig}, {"-talosconfig", cluster.Talosconfig}} {
		credentials, err := file.issue()
		if err != nil {
			return err
		}
		path := filepath.Join(dir, name+file.suffix)
		if err := renameio.WriteFile(path, credentials, 0o600, renameio.WithStaticPermissions(0o600)); err != nil {
			return err
		}
		fmt.Fprintln(a.Out, "Wrote", path)
	}
	return nil
}
