package main

import (
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/furrow-dev/furrow/e2e/internal/faults"
	"github.com/furrow-dev/furrow/e2e/internal/lab"
)

func faultCommand() *cobra.Command {
	var dir string
	cmd := &cobra.Command{Use: "fault", Short: "Add, clear and list faults", Args: cobra.NoArgs}
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
	cmd.PersistentFlags().StringVar(&dir, "dir", "", "the lab's `directory`")
	cmd.AddCommand(&cobra.Command{
		Use:   "add NAME[=TARGET]...",
		Short: "Put faults in force",
		Args:  cobra.MinimumNArgs(1),
		RunE:  func(_ *cobra.Command, args []string) error { return forEach(dir, args, lab.AddFault) },
	}, &cobra.Command{
		Use:   "clear [NAME[=TARGET]]...",
		Short: "Lift faults; all of them when none is named",
		RunE: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 {
				for _, fault := range faults.NewBoard(dir).Active() {
					args = append(args, fault.String())
				}
			}
			return forEach(dir, args, lab.ClearFault)
		},
	}, &cobra.Command{
		Use:   "list",
		Short: "List the known faults and, with --dir, which are in force",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			var active faults.Set
			if dir != "" {
				active = faults.NewBoard(dir).Active()
			}
			return listFaults(cmd.OutOrStdout(), active)
		},
	})
	return cmd
}

// forEach changes each fault, once it knows that all are well formed.
func forEach(dir string, texts []string, change func(dir, fault string) error) error {
	if err := checkDir(dir); err != nil {
		return err
	}
	for _, text := range texts {
		if _, err := faults.Parse(text); err != nil {
			return err
		}
	}
	for _, text := range texts {
		if err := change(dir, text); err != nil {
			return err
		}
	}
	return nil
}

func listFaults(out io.Writer, active faults.Set) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "FAULT\tTARGET\tIN FORCE\tCONDITION")
	for _, kind := range faults.Kinds() {
		var inForce []string
		for _, target := range active.Targets(kind.Name) {
			inForce = append(inForce, faults.Fault{Name: kind.Name, Target: target}.String())
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", kind.Name, kind.Target, strings.Join(inForce, " "), kind.Description)
	}
	return table.Flush()
}
