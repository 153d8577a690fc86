package cli

import (
	"bufio"
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/furrow-dev/furrow/coordinator/internal/statedir"
	"github.com/furrow-dev/furrow/coordinator/internal/view"
	"github.com/furrow-dev/furrow/coordinator/internal/workstation"
)

func (a *app) destroyCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "destroy NAME",
		Short:   "Remove a cluster's VMs, disks and keys, and nothing else",
		Example: "  furrow destroy demo\n  furrow destroy demo --yes",
		Args:    oneName,
	}
	yes := command.Flags().BoolP("yes", "y", false, "do not ask")
	command.RunE = a.run(func(ctx context.Context, root statedir.Root, args []string) error {
		name := args[0]
		err := workstation.Destroy(ctx, workstation.DestroyOptions{
			Root: root, Name: name,
			Progress: func(line string) { fmt.Fprintln(a.Err, view.Clean(line)) },
			Approve: func(owned []string) error {
				if *yes {
					return nil
				}
				return a.confirmDestroy(ctx, name, owned)
			},
		})
		if err != nil {
			return err
		}
		_, err = fmt.Fprintf(a.Out, "Cluster %s is destroyed.\n", name)
		return err
	})
	return command
}

func (a *app) confirmDestroy(ctx context.Context, name string, owned []string) error {
	fmt.Fprintf(a.Err, "This deletes the keys of cluster %s, and from Harvester:\n", name)
	if len(owned) == 0 {
		owned = []string{"nothing: no VM or disk of it is there"}
	}
	for _, object := range owned {
		fmt.Fprintln(a.Err, "  "+view.Clean(object))
	}
	return a.confirm(ctx, "cluster", name)
}

// confirm asks for a name to be typed, as the approval of a deletion.
func (a *app) confirm(ctx context.Context, kind, name string) error {
	fmt.Fprintf(a.Err, "Type the %s's name to go on: ", kind)

	answered := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(a.In).ReadString('\n') // no input is no approval
		answered <- strings.TrimSpace(line)
	}()
	select {
	case answer := <-answered:
		if answer == name {
			return nil
		}
	case <-ctx.Done():
	}
	fmt.Fprintln(a.Err)
	return badInput("not approved, so nothing was deleted: type %s at the prompt, or pass --yes", name)
}
