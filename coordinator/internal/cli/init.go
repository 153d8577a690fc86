package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/furrow-dev/furrow/coordinator/internal/scaffold"
	"github.com/furrow-dev/furrow/coordinator/internal/spec"
	"github.com/furrow-dev/furrow/coordinator/internal/statedir"
	"github.com/furrow-dev/furrow/coordinator/internal/view"
	"github.com/furrow-dev/furrow/harvester"
)

func (a *app) initCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "init",
		Short: "Write a cluster file from what your Harvester offers",
		Long: "Reads Harvester's networks and images, asks for what the flags do not say, and writes a commented cluster file.\n" +
			"It changes nothing on Harvester. Without a terminal it takes the defaults, and names the flags that have none.",
		Example: "  furrow init\n" +
			"  furrow init --no-input --kubeconfig harvester.yaml --name demo --vip 10.40.0.230 --pool 10.40.0.240-10.40.0.250",
		Args: cobra.NoArgs,
	}
	flags := command.Flags()
	flags.SortFlags = false
	path := flags.StringP("file", "f", "cluster.yaml", "the file to write")
	force := flags.Bool("force", false, "overwrite the file if it exists")
	noInput := flags.Bool("no-input", false, "ask nothing, even on a terminal")
	for _, flag := range scaffold.Flags() {
		flags.String(flag.Name, "", flag.Help)
	}
	command.RunE = a.run(func(ctx context.Context, _ statedir.Root, _ []string) error {
		options := scaffold.Options{Given: map[string]string{}, Prompts: a.Err, Look: harvester.TakeInventory}
		for _, flag := range scaffold.Flags() {
			if given := flags.Lookup(flag.Name); given.Changed {
				options.Given[flag.Name] = given.Value.String()
			}
		}
		if in, ok := a.In.(*os.File); ok && !*noInput && term.IsTerminal(int(in.Fd())) {
			options.Terminal = in
		}
		return a.initFile(ctx, *path, *force, options)
	})
	return command
}

func (a *app) initFile(ctx context.Context, path string, force bool, options scaffold.Options) error {
	if err := checkNewFile(path, force); err != nil {
		return err
	}
	answers, err := scaffold.Interview(ctx, options)
	switch {
	case errors.As(err, new(scaffold.AnswerError)):
		return badInput("%w", err)
	case err != nil:
		return blockedError(err.Error() + "\nCheck the kubeconfig's server and token, and that this machine reaches it. Nothing was written.")
	}
	contents, err := answers.Render()
	if err != nil {
		return err
	}
	file, err := spec.Parse(path, contents, filepath.Dir(path))
	if err != nil {
		return fmt.Errorf("%w\n%s was not written", err, path)
	}
	if err := writeNewFile(path, contents, force); err != nil {
		return badInput("write %s: %w", path, err)
	}
	for _, note := range file.Notes {
		fmt.Fprintln(a.Err, "note: "+view.Clean(note.String()))
	}
	_, err = fmt.Fprintf(a.Out, "Wrote %[1]s. Next:\n  furrow plan -f %[1]s\n  furrow up -f %[1]s\n", view.Clean(path))
	return err
}

// checkNewFile spares the operator questions whose answers could not be saved.
func checkNewFile(path string, force bool) error {
	if info, err := os.Stat(filepath.Dir(path)); err != nil || !info.IsDir() || path == "" {
		return badInput("cannot write %q: pass -f with a file in a directory that exists", path)
	}
	switch info, err := os.Lstat(path); {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return badInput("%w", err)
	case !info.Mode().IsRegular():
		return badInput("%s is not a regular file: pass -f with another path", path)
	case !force:
		return badInput("%s exists: pass --force to overwrite it, or -f with another path", path)
	}
	return nil
}

func writeNewFile(path string, contents []byte, force bool) error {
	if force {
		return renameio.WriteFile(path, contents, 0o644)
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return err
	}
	_, err = file.Write(contents)
	if err = errors.Join(err, file.Close()); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	return nil
}
