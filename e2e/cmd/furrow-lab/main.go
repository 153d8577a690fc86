// Command furrow-lab runs a sealed network in which Furrow builds clusters without Harvester hardware.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/furrow-dev/furrow/e2e/internal/lab"
)

func main() {
	var code int
	root := &cobra.Command{
		Use:           "furrow-lab",
		Short:         "Run a sealed network with stand-ins for Harvester and Talos",
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.CompletionOptions.DisableDefaultCmd = true
	root.AddCommand(checkCommand(), upCommand(), execCommand(&code), faultCommand(), downCommand())
	for _, name := range []string{lab.InitCommand, lab.ServeCommand, lab.ProbeCommand, lab.RemoveCommand} {
		root.AddCommand(&cobra.Command{
			Use: name, Hidden: true, DisableFlagParsing: true, Args: cobra.MinimumNArgs(1),
			RunE: func(_ *cobra.Command, args []string) (err error) {
				code, err = lab.RunInternal(name, args)
				return err
			},
		})
	}
	if err := root.ExecuteContext(context.Background()); err != nil {
		fmt.Fprintln(os.Stderr, "furrow-lab:", err)
		code = max(code, 1)
	}
	os.Exit(code)
}

// requireDir gives cmd the flag --dir, which it refuses to run without.
func requireDir(cmd *cobra.Command, dir *string) *cobra.Command {
	cmd.Flags().StringVar(dir, "dir", "", "the lab's `directory` (required)")
	cmd.PreRunE = func(*cobra.Command, []string) error { return checkDir(*dir) }
	return cmd
}

func checkDir(dir string) error {
	if dir == "" {
		return errors.New("name the lab's directory with --dir")
	}
	return nil
}

func checkCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "check",
		Short: "Say whether a lab can run here, and what is missing",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := lab.Check(); err != nil {
				return fmt.Errorf("a lab cannot run here:\n%w", err)
			}
			_, err := fmt.Fprintln(cmd.OutOrStdout(), "A lab can run here.")
			return err
		},
	}
}

func upCommand() *cobra.Command {
	var options lab.Options
	cmd := &cobra.Command{
		Use:   "up --dir D",
		Short: "Start a lab, and return once Harvester answers",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
			defer stop()
			if err := lab.Up(ctx, options); err != nil {
				return err
			}
			cmd.PrintErrf("The lab is up. Run commands in it with `furrow-lab exec --dir %s -- COMMAND`.\n", options.Dir)
			return nil
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&options.Profile, "profile", "fast", "fast, or realistic for assumed delays")
	flags.Uint64Var(&options.Seed, "seed", 1, "picks the realistic profile's delays for disks and boots")
	flags.StringArrayVar(&options.Faults, "fault", nil, "a `fault` to start with; may be repeated")
	flags.StringVar(&options.CRDDir, "crds", os.Getenv("FURROW_LAB_CRDS"),
		"a `directory` with upstream's CRDs in harvester/, or none for the lab's own (also $FURROW_LAB_CRDS)")
	return requireDir(cmd, &options.Dir)
}

func execCommand(code *int) *cobra.Command {
	var dir, host string
	cmd := &cobra.Command{
		Use:   "exec --dir D [--on HOST] -- COMMAND...",
		Short: "Run a command on a host of the lab",
		Args:  cobra.MinimumNArgs(1),
		RunE: func(_ *cobra.Command, args []string) (err error) {
			*code, err = lab.Exec(dir, host, args)
			return err
		},
	}
	cmd.Flags().StringVar(&host, "on", "workstation", "the `host`: workstation, spare or a VM's name")
	cmd.Flags().SetInterspersed(false)
	return requireDir(cmd, &dir)
}

func downCommand() *cobra.Command {
	var dir string
	return requireDir(&cobra.Command{
		Use:   "down --dir D",
		Short: "End a lab and delete its disks",
		Args:  cobra.NoArgs,
		RunE:  func(*cobra.Command, []string) error { return lab.Down(dir) },
	}, &dir)
}
