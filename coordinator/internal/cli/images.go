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
	save := &cobra.Command{
		Use:     "save DIR",
		Short:   "Write Furrow's images as OCI archives, to carry to a registry by other means",
		Example: "  furrow images save ./images",
		Args:    cobra.ExactArgs(1),
		RunE: a.run(func(_ context.Context, _ statedir.Root, args []string) error {
			return workstation.SaveImages(args[0], func(path string) { fmt.Fprintln(a.Out, path) })
		}),
	}
	return group("images", "List what to mirror, and push or save Furrow's own images", a.imagesListCommand(), push, save)
}
