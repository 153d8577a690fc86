package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/furrow-dev/furrow/coordinator/internal/statedir"
	"github.com/furrow-dev/furrow/coordinator/internal/workstation"
)

func (a *app) kubeconfigCommand() *cobra.Command {
	return a.credentialsCommand("kubeconfig", workstation.Cluster.Kubeconfig)
}

func (a *app) talosconfigCommand() *cobra.Command {
	return a.credentialsCommand("talosconfig", workstation.Cluster.Talosconfig)
}

func (a *app) credentialsCommand(name string, issue func(workstation.Cluster) ([]byte, error)) *cobra.Command {
	return &cobra.Command{
		Use:     name + " NAME",
		Short:   "Print an admin " + name + ", valid for a year",
		Example: "  furrow " + name + " demo > demo." + name,
		Args:    oneName,
		RunE: a.run(func(ctx context.Context, root statedir.Root, args []string) error {
			cluster, err := workstation.Load(ctx, root, args[0])
			if err != nil {
				return err
			}
			credentials, err := issue(cluster)
			if err != nil {
				return err
			}
			_, err = a.Out.Write(credentials)
			return err
		}),
	}
}
