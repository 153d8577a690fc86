package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"
)

// format is the value of -o.
type format string

const (
	formatText format = "text"
	formatJSON format = "json"
)

func (f *format) String() string { return string(*f) }
func (f *format) Type() string   { return "text|json" }

func (f *format) Set(value string) error {
	*f = format(strings.ToLower(value))
	if *f != formatText && *f != formatJSON {
		return fmt.Errorf("use %s or %s", formatText, formatJSON)
	}
	return nil
}

func formatFlag(command *cobra.Command) *format {
	f := formatText
	command.Flags().VarP(&f, "output", "o", "output format")
	return &f
}

func printJSON[T any](out io.Writer, value T) error {
	encoder := json.NewEncoder(out)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

func printLines(out io.Writer, lines []string) error {
	if len(lines) == 0 {
		return nil
	}
	_, err := io.WriteString(out, strings.Join(lines, "\n")+"\n")
	return err
}

// commandLine is a furrow command for the operator to type, with the state directory if it was given.
func (a *app) commandLine(format string, args ...any) string {
	line := "furrow " + fmt.Sprintf(format, args...)
	if a.stateDir != "" {
		line += " --state-dir " + shellWord(a.stateDir)
	}
	return line
}

func shellWord(word string) string {
	if !strings.ContainsAny(word, " \t\n'\"\\$`&|;<>()*?[]{}#!") {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}
