package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/furrow-dev/furrow/coordinator/internal/bundle"
	"github.com/furrow-dev/furrow/coordinator/internal/record"
	"github.com/furrow-dev/furrow/coordinator/internal/statedir"
	"github.com/furrow-dev/furrow/coordinator/internal/workstation"
)

func (a *app) bundleCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "bundle NAME [-f OUT]",
		Short: "Save a cluster's state, timeline and logs, with no secret in them",
		Long: "Save what Furrow sees of a cluster, its timeline, and the logs that can be had, in one archive, and print its path.\n" +
			"It holds names and addresses, but no key or token. `furrow explain` reads it offline.",
		Example: "  furrow bundle demo\n  furrow bundle demo -f demo.tar.gz",
		Args:    oneName,
	}
	path := command.Flags().StringP("file", "f", "", "the file to write, or - for standard output (default NAME-TIME.tar.gz)")
	command.RunE = a.run(func(ctx context.Context, root statedir.Root, args []string) error {
		cluster, err := workstation.Load(ctx, root, args[0])
		if err != nil {
			return err
		}
		switch *path {
		case "-":
			return a.gather(ctx, cluster, func(contents bundle.Contents, secrets record.Secrets) error {
				return bundle.Write(a.Out, contents, secrets)
			})
		case "":
			*path = args[0] + time.Now().UTC().Format("-20060102-150405") + ".tar.gz"
		}
		file, err := bundle.Create(*path)
		if err != nil {
			return workstation.InputError{Err: err}
		}
		defer file.Close()
		if err := a.gather(ctx, cluster, file.Save); err != nil {
			return err
		}
		return printLines(a.Out, []string{*path})
	})
	return command
}

func (a *app) gather(ctx context.Context, cluster workstation.Cluster, save func(bundle.Contents, record.Secrets) error) error {
	state, err := workstation.Current(ctx, cluster.Dir.Root, cluster.Dir.Name)
	if err != nil {
		return err
	}
	contents, err := bundle.Gather(ctx, state, cluster.Secrets, cluster.Dir.Log())
	if err != nil {
		return fmt.Errorf("gather the logs: %w", err)
	}
	if err := save(contents, cluster.Secrets); err != nil {
		return fmt.Errorf("write the bundle: %w", err)
	}
	fmt.Fprintf(a.Err, "Saved the state and the timeline. Findings: %d. Logs: %d.\n", len(state.Report.Findings), len(contents.Logs))
	if len(contents.Missing) > 0 {
		fmt.Fprintf(a.Err, "Logs that could not be had: %d. The bundle's manifest.json says why.\n", len(contents.Missing))
	}
	return nil
}
