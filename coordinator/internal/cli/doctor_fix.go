package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/furrow-dev/furrow/coordinator/internal/doctor"
	"github.com/furrow-dev/furrow/coordinator/internal/finding"
	"github.com/furrow-dev/furrow/coordinator/internal/statedir"
	"github.com/furrow-dev/furrow/coordinator/internal/view"
)

func (a *app) fix(ctx context.Context, d doctor.Doctor, f doctorFlags) error {
	code := finding.Code(f.fix)
	if fixable := doctor.FixableCodes(); !slices.Contains(fixable, code) {
		problem := "is not a code"
		if slices.Contains(doctor.Codes(), code) {
			problem = "has no automatic fix, so follow its finding's remedy"
		}
		return badInput("--fix: %q %s; these can be fixed: %s", code, problem, joined(fixable))
	}
	root, err := statedir.Find(a.stateDir)
	if err != nil {
		return badInput("%w", err)
	}
	outcome, err := d.Fix(ctx, doctor.FixOptions{
		Code: code, BackupDir: filepath.Join(string(root), "doctor"), Timeout: f.timeout,
		Progress: func(line string) { fmt.Fprintln(a.Err, view.Clean(line)) },
		Approve: func(changes []string) error {
			fmt.Fprintf(a.Err, "To fix %s on %s, Furrow will:\n", code, view.Clean(d.Cluster.Server))
			for _, change := range changes {
				fmt.Fprintln(a.Err, "  "+view.Clean(change))
			}
			if f.yes || a.agrees(ctx) {
				return nil
			}
			return badInput("not approved, so nothing was changed: type yes at the prompt, or pass --yes")
		},
	})
	switch {
	case errors.As(err, new(doctor.StoppedError)):
		err = blockedError(err.Error())
	case err == nil && len(outcome.Refused) > 0:
		err = blockedError("")
	}
	if *f.output == formatJSON {
		return errors.Join(printJSON(a.Out, outcome), err)
	}
	return errors.Join(printLines(a.Out, outcomeLines(outcome, err == nil)), err)
}

func (a *app) agrees(ctx context.Context) bool {
	fmt.Fprint(a.Err, "Type yes to go on: ")
	answered := make(chan bool, 1)
	go func() {
		line, _ := bufio.NewReader(a.In).ReadString('\n') // no input is no approval
		answered <- strings.EqualFold(strings.TrimSpace(line), "yes")
	}()
	select {
	case yes := <-answered:
		return yes
	case <-ctx.Done():
		return false
	}
}

func outcomeLines(outcome doctor.Outcome, succeeded bool) []string {
	var lines []string
	for _, reason := range outcome.Refused {
		lines = append(lines, "Refused: "+view.Clean(reason))
	}
	for _, change := range outcome.Applied {
		lines = append(lines, "Done: "+view.Clean(change))
	}
	if outcome.Backup != "" {
		lines = append(lines, "Backup: "+view.Clean(outcome.Backup))
	}
	switch {
	case outcome.Confirmed:
		lines = append(lines, "The change has had its effect.")
	case succeeded:
		lines = append(lines, fmt.Sprintf("There is no %s finding, so nothing was changed.", outcome.Code))
	}
	return lines
}
