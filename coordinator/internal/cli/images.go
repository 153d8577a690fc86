package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/furrow-dev/furrow/coordinator/internal/statedir"
	"github.com/furrow-dev/furrow/coordinator/internal/workstation"
)

func (a *app) imagesCommand() *cobra.Command {
	push := &cobra.Command{
		Use:   "push REGISTRY",
		Short: "Push Furrow's images to a registry, for nodes that cannot reach the workstation",
		Long: "Push the agent and coordinator images to a registry, for nodes that cannot reach the workstation: those of\n" +
			"this Furrow, and those that the clusters in the state directory use. Then set images.registry and run up.",
		Example: "  furrow images push registry.example.com/furrow",
		Args:    cobra.ExactArgs(1),
		RunE: a.run(func(ctx context.Context, root statedir.Root, args []string) error {
			err := workstation.PushImages(ctx, root, args[0], func(reference string) { fmt.Fprintln(a.Out, reference) })
			if err == nil {
				fmt.Fprintf(a.Err, "Add this to the cluster file, and run `furrow up` again:\n  images:\n    registry: %s\n", args[0])
			}
			return err
		}),
	}
	return group("images", "List what to mirror, and push Furrow's own images", a.imagesListCommand(), push)
}
