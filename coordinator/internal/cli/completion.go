package cli

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/furrow-dev/furrow/coordinator/internal/statedir"
)

// completeNames makes the shell offer the state directory's clusters, wherever a command's usage starts with NAME.
func (a *app) completeNames(command *cobra.Command) {
	for _, inner := range command.Commands() {
		a.completeNames(inner)
	}
	if words := strings.Fields(command.Use); len(words) < 2 || words[1] != "NAME" {
		return
	}
	command.ValidArgsFunction = func(_ *cobra.Command, args []string, _ string) ([]cobra.Completion, cobra.ShellCompDirective) {
		root, err := statedir.Find(a.stateDir)
		if err != nil || len(args) > 0 {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return root.Names(), cobra.ShellCompDirectiveNoFileComp
	}
}

// addCompletionCommand adds cobra's own command, which comes with no examples.
func addCompletionCommand(root *cobra.Command) {
	root.InitDefaultCompletionCmd()
	completion, _, _ := root.Find([]string{"completion"}) // it has just been added
	for _, shell := range completion.Commands() {
		shell.Example = "  furrow completion " + shell.Name() + " > furrow." + shell.Name()
	}
	completion.Example = examplesOf(completion)
}
