package view

import (
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/furrow-dev/furrow/coordinator/internal/timeline"
)

const barWidth = 40

// Timeline lays each run out as a chart.
func (s Style) Timeline(t timeline.Timeline) []string {
	if len(t.Runs) == 0 {
		return []string{"No step of " + Clean(t.Cluster) + " has begun."}
	}
	var parts [][]string
	for _, run := range t.Runs {
		headline := fmt.Sprintf("%s  %s  %s", s.bold(Clean(t.Cluster)), run.StartedAt.UTC().Format("2006-01-02 15:04:05 UTC"), spanOf(run.Seconds))
		if run.FinishedAt.IsZero() {
			headline += " so far"
		}
		parts = append(parts, append([]string{headline}, s.run(run)...))
	}
	return sections(append(parts, []string{s.faint("█ is the critical path, and SHARE is each of its steps' part of the run.")})...)
}

func (s Style) run(run timeline.Run) []string {
	whole := max(run.Seconds, 0.001)
	column := func(seconds float64) int { return int(math.Round(barWidth * seconds / whole)) }
	rows := [][]string{{"STEP", "START", "TOOK", "SHARE"}}
	for _, step := range run.Steps {
		mark, share, waiting := "░", "", ""
		if step.Critical {
			mark, share = "█", fmt.Sprintf("%.0f%%", 100*step.Seconds/whole)
		}
		if step.WaitingFor != "" {
			waiting = "waiting for " + Clean(step.WaitingFor)
		}
		from := min(column(step.StartSeconds), barWidth-1)
		bar := strings.Repeat(" ", from) + strings.Repeat(mark, max(1, column(step.StartSeconds+step.Seconds)-from))
		rows = append(rows, []string{Clean(step.Name), spanOf(step.StartSeconds), spanOf(step.Seconds), share, bar, waiting})
	}
	lines := table(rows)
	lines[0] = s.faint(lines[0])
	return lines
}

func spanOf(seconds float64) string { return span(time.Duration(seconds * float64(time.Second))) }
