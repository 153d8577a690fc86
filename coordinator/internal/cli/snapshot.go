package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"text/tabwriter"
	"time"

	"filippo.io/age"
	"github.com/spf13/cobra"

	"github.com/furrow-dev/furrow/coordinator/internal/backup"
	"github.com/furrow-dev/furrow/coordinator/internal/diagnosis"
	"github.com/furrow-dev/furrow/coordinator/internal/spec"
	"github.com/furrow-dev/furrow/coordinator/internal/statedir"
	"github.com/furrow-dev/furrow/coordinator/internal/view"
	"github.com/furrow-dev/furrow/coordinator/internal/workstation"
)

const bucketFileUsage = "a cluster file whose backup.s3 names the bucket (default: the state directory's record)"

func (a *app) snapshotCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "snapshot NAME",
		Short: "Save etcd's data with the cluster's record and keys, encrypted with age",
		Long: "Save etcd's data with the cluster's record and keys, encrypted for backup.recipients, for --recipient, or\n" +
			"with a passphrase. It holds no volume's contents.",
		Example: "  furrow snapshot demo   # to the cluster file's bucket\n  furrow snapshot demo --to /backups/ --keep 14 --recipient age1...",
		Args:    oneName,
	}
	flags, output := command.Flags(), formatFlag(command)
	to := flags.String("to", "", "a directory or a new file (default: the bucket in backup.s3, else the working directory)")
	keep := flags.Int("keep", 0, "then delete all but this many of the cluster's snapshots there (default: backup.keep in the bucket, all in a directory)")
	keys := flags.StringArrayP("recipient", "r", nil, "an age public key to encrypt for, in place of backup.recipients; may be repeated")
	passphraseFile := flags.String("passphrase-file", "", "a file whose first line is a passphrase, in place of backup.recipients")
	command.MarkFlagsMutuallyExclusive("recipient", "passphrase-file")
	command.RunE = a.run(func(ctx context.Context, root statedir.Root, args []string) error {
		if flags.Changed("keep") && *keep < 1 {
			return badInput("--keep %d would keep nothing: give 1 or more, or leave it out", *keep)
		}
		taken, err := workstation.Snapshot(ctx, workstation.SnapshotOptions{
			Root: root, Name: args[0], To: *to, Keep: *keep, Warn: a.say,
			Recipients: func(listed []age.Recipient) ([]age.Recipient, error) {
				if len(listed) > 0 && len(*keys) == 0 && *passphraseFile == "" {
					return listed, nil
				}
				return a.recipients(*keys, *passphraseFile)
			},
		})
		if taken.Name == "" {
			return blockedIfUnsafe(err)
		}
		return errors.Join(err, a.printTaken(taken, *output))
	})
	return command
}

func (a *app) say(text string) {
	for line := range strings.Lines(text) {
		fmt.Fprintln(a.Err, view.Clean(strings.TrimSuffix(line, "\n")))
	}
}

func blockedIfUnsafe(err error) error {
	if errors.As(err, new(workstation.UnsafeError)) {
		return blockedError(err.Error())
	}
	return err
}

func (a *app) printTaken(taken workstation.Taken, output format) error {
	if output == formatJSON {
		return printJSON(a.Out, taken)
	}
	lines := []string{fmt.Sprintf("Wrote %s (%s)", taken.Location, mebibytes(taken.Bytes))}
	for _, old := range taken.Deleted {
		lines = append(lines, "Deleted "+old.Location)
	}
	return printLines(a.Out, lines)
}

func mebibytes(size int64) string { return fmt.Sprintf("%.1f MiB", float64(size)/(1<<20)) }

func (a *app) snapshotsCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "snapshots NAME",
		Short:   "List a cluster's snapshots, newest first",
		Example: "  furrow snapshots demo\n  furrow snapshots demo -f cluster.yaml   # with no state directory\n  furrow snapshots demo --from /backups",
		Args:    oneName,
	}
	output := formatFlag(command)
	from := command.Flags().String("from", "", "a directory (default: the bucket)")
	path := command.Flags().StringP("file", "f", "", bucketFileUsage)
	command.RunE = a.run(func(ctx context.Context, root statedir.Root, args []string) error {
		search, err := snapshotSearch(root, args[0], *from, *path)
		if err != nil {
			return err
		}
		entries, err := workstation.Snapshots(ctx, search)
		if err != nil {
			return err
		}
		if *output == formatJSON {
			return printJSON(a.Out, map[string][]backup.Entry{"snapshots": entries})
		}
		table := tabwriter.NewWriter(a.Out, 0, 0, 2, ' ', 0)
		fmt.Fprintln(table, "NAME\tTAKEN\tSIZE")
		for _, entry := range entries {
			fmt.Fprintf(table, "%s\t%s\t%s\n", entry.Name, entry.TakenAt.Format(time.RFC3339), mebibytes(entry.Bytes))
		}
		return table.Flush()
	})
	return command
}

func snapshotSearch(root statedir.Root, name, from, path string) (workstation.Search, error) {
	search := workstation.Search{Root: root, Name: name, From: from}
	if path == "" {
		return search, nil
	}
	file, err := spec.Load(path, diagnosis.SpecKeys())
	if err == nil && file.Spec.Cluster.Name != name {
		err = badInput("%s describes cluster %s, not %s", path, file.Spec.Cluster.Name, name)
	}
	search.File = &file
	return search, err
}
