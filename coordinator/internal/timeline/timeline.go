// Package timeline works out, from the steps' recorded times, where each run's time went.
package timeline

import (
	"cmp"
	"slices"
	"time"

	"github.com/furrow-dev/furrow/coordinator/internal/status"
	"github.com/furrow-dev/furrow/coordinator/internal/steps"
)

// Timeline is what `furrow timeline -o json` prints. Its field names are a compatibility promise.
type Timeline struct {
	Cluster string `json:"cluster"`
	// Runs has the oldest first.
	Runs []Run `json:"runs"`
}

// Run is a stretch of time throughout which some step was under way: the build, or a later change.
type Run struct {
	StartedAt time.Time `json:"startedAt"`
	// FinishedAt is zero while it goes on, and Seconds then counts up to now.
	FinishedAt time.Time `json:"finishedAt,omitzero"`
	Seconds    float64   `json:"seconds"`
	// Steps are in the order in which they began.
	Steps []Step `json:"steps"`
}

// Step is a step that has begun.
type Step struct {
	Name       string      `json:"name"`
	State      steps.State `json:"state"`
	WaitingFor string      `json:"waitingFor,omitempty"`
	// StartSeconds counts from the start of the run.
	StartSeconds float64 `json:"startSeconds"`
	Seconds      float64 `json:"seconds"`
	// Critical marks the step that ended last, the one whose end let that begin, and so on back.
	Critical bool `json:"critical"`
}

// span is a step with an end, which is now for one that is not done.
type span struct {
	steps.Status
	end time.Time
}

// Of lays out a report's steps. The record has only the latest times of a step that was done again.
func Of(report status.Report) Timeline {
	var spans []span
	for _, step := range report.Steps {
		if !step.StartedAt.IsZero() {
			// The two ends may be from different machines' clocks.
			spans = append(spans, span{step, later(step.StartedAt, cmp.Or(step.FinishedAt, report.ObservedAt))})
		}
	}
	slices.SortStableFunc(spans, func(a, b span) int { return a.StartedAt.Compare(b.StartedAt) })

	timeline := Timeline{Cluster: report.Cluster, Runs: []Run{}}
	for len(spans) > 0 {
		count, end := 1, spans[0].end
		for ; count < len(spans) && !spans[count].StartedAt.After(end); count++ {
			end = later(end, spans[count].end)
		}
		timeline.Runs, spans = append(timeline.Runs, newRun(spans[:count], end)), spans[count:]
	}
	return timeline
}

func newRun(spans []span, end time.Time) Run {
	start, critical := spans[0].StartedAt, criticalPath(spans)
	run := Run{StartedAt: start, FinishedAt: end, Seconds: seconds(end.Sub(start))}
	for _, s := range spans {
		if s.State != steps.Done {
			run.FinishedAt = time.Time{}
		}
		run.Steps = append(run.Steps, Step{
			Name: s.Name, State: s.State, WaitingFor: s.WaitingFor, Critical: critical[s.Name],
			StartSeconds: seconds(s.StartedAt.Sub(start)), Seconds: seconds(s.end.Sub(s.StartedAt)),
		})
	}
	return run
}

func criticalPath(spans []span) map[string]bool {
	critical := map[string]bool{}
	for candidates := spans; len(candidates) > 0; {
		// Of steps that ended together, the later in the list may have waited for the earlier.
		last := candidates[0]
		for _, s := range candidates {
			if !s.end.Before(last.end) {
				last = s
			}
		}
		critical[last.Name] = true
		candidates = slices.DeleteFunc(slices.Clone(spans), func(s span) bool {
			return !slices.Contains(last.After, s.Name) || s.end.After(last.StartedAt) || critical[s.Name]
		})
	}
	return critical
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

func seconds(d time.Duration) float64 { return float64(d.Milliseconds()) / 1000 }
