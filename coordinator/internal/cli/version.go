package cli

import (
	"context"
	"fmt"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/furrow-dev/furrow/coordinator/internal/record"
	"github.com/furrow-dev/furrow/coordinator/internal/statedir"
	"github.com/furrow-dev/furrow/coordinator/internal/version"
)

func (a *app) versionCommand() *cobra.Command {
	command := &cobra.Command{Use: "version", Short: "Print Furrow's version", Example: "  furrow version -o json", Args: cobra.NoArgs}
	output := formatFlag(command)
	command.RunE = a.run(func(context.Context, statedir.Root, []string) error {
		build := struct {
			Version      string `json:"version"`
			RecordFormat int    `json:"recordFormat"`
			Go           string `json:"go"`
			Platform     string `json:"platform"`
		}{version.String(), record.Format, runtime.Version(), runtime.GOOS + "/" + runtime.GOARCH}
		if *output == formatJSON {
			return printJSON(a.Out, build)
		}
		_, err := fmt.Fprintf(a.Out, "furrow %s (record format %d, %s, %s)\n", build.Version, build.RecordFormat, build.Go, build.Platform)
		return err
	})
	return command
}
