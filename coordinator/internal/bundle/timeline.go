package bundle

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/furrow-dev/furrow/coordinator/internal/status"
	"github.com/furrow-dev/furrow/coordinator/internal/view"
)

// timeline lists, in order, when each step began and ended and when each finding's condition began.
func timeline(state status.State) string {
	type event struct {
		at   time.Time
		text string
	}
	var events []event
	add := func(at time.Time, format string, args ...any) {
		if !at.IsZero() {
			events = append(events, event{at, fmt.Sprintf(format, args...)})
		}
	}
	report := state.Report
	for _, step := range report.Steps {
		add(step.StartedAt, "began     %s", step.Name)
		add(step.FinishedAt, "finished  %s, after %s", step.Name, step.FinishedAt.Sub(step.StartedAt).Round(time.Millisecond))
		if step.Active() {
			add(report.ObservedAt, "waiting   %s, for %s", step.Name, step.WaitingFor)
		}
	}
	for _, f := range report.Findings {
		since, known := state.Record.Reported[string(f.Code)+"/"+f.Subject]
		if !known {
			since = report.ObservedAt
		}
		add(since, "%-9s %s %s: %s", f.Severity, f.Code, f.Subject, f.Summary)
	}
	add(report.ObservedAt, "observed  phase %s, owner %s", report.Phase, report.Owner)
	slices.SortStableFunc(events, func(a, b event) int { return a.at.Compare(b.at) })

	var text strings.Builder
	for _, e := range events {
		fmt.Fprintf(&text, "%s  %s\n", e.at.UTC().Format("2006-01-02T15:04:05.000Z"), view.Clean(e.text))
	}
	return text.String()
}
