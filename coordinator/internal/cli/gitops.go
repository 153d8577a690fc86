package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/furrow-dev/furrow/coordinator/internal/gitops"
	"github.com/furrow-dev/furrow/coordinator/internal/spec"
	"github.com/furrow-dev/furrow/coordinator/internal/statedir"
	"github.com/furrow-dev/furrow/coordinator/internal/view"
	"github.com/furrow-dev/furrow/coordinator/internal/workstation"
	"github.com/furrow-dev/furrow/harvester"
)

func (a *app) gitopsCommand() *cobra.Command {
	return group("gitops", "Hand a cluster's addons over to Flux", a.gitopsExportCommand())
}

func (a *app) gitopsExportCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "export NAME | -f FILE",
		Short: "Write HelmReleases that adopt Furrow's releases in place",
		Long: "Write a HelmRepository and a HelmRelease for each chart that Furrow installs, and a kustomization of them.\n" +
			"Once Flux applies them it has the releases, and Furrow stops writing to them. Secret values go to a file of their own.",
		Example: "  furrow gitops export demo --dir fleet/clusters/demo/addons\n" +
			"  furrow gitops export -f cluster.yaml --dir fleet/addons --secrets demo-secrets.yaml",
		Args: cobra.MaximumNArgs(1),
	}
	var to gitops.Destination
	path, output, flags := fileFlag(command), formatFlag(command), command.Flags()
	flags.StringVar(&to.Dir, "dir", "", "the directory to write, which is meant for Git")
	flags.StringVar(&to.SecretsFile, "secrets", "", "a `FILE` outside Git for the Secrets that hold secret values, if there are any")
	flags.BoolVar(&to.Replace, "force", false, "overwrite files that differ")
	private := flags.StringArray("secret-values", nil, "treat all values of this `ADDON` as secret; may be repeated")
	command.RunE = a.run(func(ctx context.Context, root statedir.Root, args []string) error {
		if to.Dir == "" {
			return badInput("name the directory to write with --dir DIR")
		}
		file, err := a.exportedCluster(ctx, root, args, *path)
		if err != nil {
			return err
		}
		export, err := gitops.New(ctx, file.Spec, file.Contents, *private)
		if err == nil {
			err = export.Write(to)
		}
		switch {
		case errors.As(err, new(gitops.InputError)):
			return badInput("%w", err)
		case err != nil:
			return err
		case file.Spec.Addons.GitOps.Type != spec.Flux:
			fmt.Fprintln(a.Err, "note: the cluster file installs no Flux; set addons.gitOps, or install it yourself in flux-system")
		}
		if *output == formatJSON {
			return printJSON(a.Out, export)
		}
		return printLines(a.Out, exportLines(export, to))
	})
	return command
}

// exportedCluster asks a cluster that manages itself for its spec, since an older one would have Flux downgrade it.
func (a *app) exportedCluster(ctx context.Context, root statedir.Root, args []string, path string) (spec.File, error) {
	switch {
	case (len(args) == 1) == (path != ""):
		return spec.File{}, badInput("give either a cluster's name or -f FILE")
	case path != "":
		return a.loadFile(path)
	}
	cluster, err := workstation.Load(ctx, root, args[0])
	file := spec.File{Spec: cluster.Record.AddonSpec(), Contents: cluster.Secrets.Files}
	if err != nil || cluster.Record.Owner != harvester.OwnerCluster {
		return file, err
	}
	state, err := workstation.Current(ctx, root, args[0])
	file.Spec = state.Record.AddonSpec()
	return file, err
}

func exportLines(export gitops.Export, to gitops.Destination) []string {
	lines := []string{fmt.Sprintf("Wrote %s to %s:", count(len(export.Releases), "release"), to.Dir)}
	for _, release := range export.Releases {
		line := fmt.Sprintf("  %s/%s %s", release.Namespace, release.Name, release.Version)
		if len(release.SecretValues) > 0 {
			line += ", without " + strings.Join(release.SecretValues, ", ")
		}
		lines = append(lines, line)
	}
	var manifests []string
	for _, kept := range export.Kept {
		if kept.Remedy == "" {
			manifests = append(manifests, kept.Name)
		} else {
			lines = append(lines, fmt.Sprintf("Furrow keeps %s: %s. %s", kept.Name, kept.Reason, kept.Remedy))
		}
	}
	if len(manifests) > 0 {
		lines = append(lines, "Furrow keeps what is no Helm release: "+strings.Join(manifests, ", ")+".")
	}
	if export.HasSecrets() {
		lines = append(lines, fmt.Sprintf("The secret values are in %s. Apply it with `kubectl apply --server-side -f %s`, or encrypt it for Git.",
			to.SecretsFile, shellWord(to.SecretsFile)))
	}
	lines = append(lines, "Secrets are told by their names and shapes, so read the files before you commit them.")
	for i := range lines {
		lines[i] = view.Clean(lines[i])
	}
	return lines
}
