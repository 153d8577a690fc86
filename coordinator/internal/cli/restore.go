package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/furrow-dev/furrow/coordinator/internal/statedir"
	"github.com/furrow-dev/furrow/coordinator/internal/status"
	"github.com/furrow-dev/furrow/coordinator/internal/workstation"
)

func (a *app) restoreCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "restore NAME",
		Short: "Bring back a cluster that has lost its control planes, from a snapshot",
		Long: "Make new control planes and start etcd from a snapshot, which also has the cluster's record and keys.\n" +
			"It refuses while the cluster's API or etcd answers, and deletes no worker. If it is interrupted, run it again.",
		Example: "  furrow restore demo -i backup.key   # the newest in the bucket\n" +
			"  furrow restore demo -i backup.key -f cluster.yaml   # with no state directory\n" +
			"  furrow restore demo -i backup.key --from before-upgrade.age --yes",
		Args: oneName,
	}
	var options workstation.RestoreOptions
	flags, waiting := command.Flags(), waitFlags(command)
	from := flags.String("from", "", "a snapshot's file or its name in the bucket, or a directory (default: the newest in the bucket)")
	path := flags.StringP("file", "f", "", bucketFileUsage)
	identityFile := flags.StringP("identity", "i", "", "a file with the age secret key, in place of a passphrase")
	passphraseFile := flags.String("passphrase-file", "", passphraseUsage)
	flags.StringVar(&options.HarvesterKubeconfig, "harvester-kubeconfig", "", "credentials to use from now on, in place of the stored ones")
	flags.BoolVarP(&options.Approved, "yes", "y", false, "approve deleting the control plane VMs that still exist, with their disks")
	command.MarkFlagsMutuallyExclusive("identity", "passphrase-file")
	command.RunE = a.run(func(ctx context.Context, root statedir.Root, args []string) (err error) {
		if options.Search, err = snapshotSearch(root, args[0], *from, *path); err != nil {
			return err
		}
		if options.Identities, err = a.identities(*identityFile, *passphraseFile); err != nil {
			return err
		}
		return a.untilReady(ctx, *waiting, func(ctx context.Context, feed *status.Feed) error {
			options.MetricsAddress, options.Progress, options.Feed = waiting.metricsAddress, a.say, feed
			return blockedIfUnsafe(workstation.Restore(ctx, options))
		})
	})
	return command
}
