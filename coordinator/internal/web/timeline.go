package web

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/furrow-dev/furrow/coordinator/internal/status"
	"github.com/furrow-dev/furrow/coordinator/internal/steps"
)

// timeline lays the steps out on one axis, from the first start until now, or until the last finish.
type timeline struct {
	Bars  []bar
	Ticks []tick
	Took  time.Duration
	Done  int
}

// bar is one step. Left and Width are shares of the axis, and empty until the step begins.
type bar struct {
	steps.Status
	Left, Width string
	Took        time.Duration
	Critical    bool
}

type tick struct {
	Left string
	At   time.Duration
}

func newTimeline(report status.Report) timeline {
	begun := slices.DeleteFunc(slices.Clone(report.Steps), func(s steps.Status) bool { return s.StartedAt.IsZero() })
	end := func(s steps.Status) time.Time { return cmp.Or(s.FinishedAt, report.ObservedAt) }
	var (
		t     timeline
		first time.Time
	)
	if len(begun) > 0 {
		first = slices.MinFunc(begun, func(a, b steps.Status) int { return a.StartedAt.Compare(b.StartedAt) }).StartedAt
	}
	for _, step := range begun {
		t.Took = max(t.Took, end(step).Sub(first))
	}
	axis := max(t.Took, time.Second)
	// A step of no length still gets a sliver, and the axis leaves room for one at its end.
	const sliver = 0.4
	share := func(d time.Duration) float64 { return (100 - sliver) * float64(d) / float64(axis) }

	critical := criticalPath(begun, end)
	for _, step := range report.Steps {
		b := bar{Status: step, Critical: critical[step.Name]}
		if !step.StartedAt.IsZero() {
			b.Took = end(step).Sub(step.StartedAt)
			b.Left, b.Width = percent(share(step.StartedAt.Sub(first))), percent(max(share(b.Took), sliver))
		}
		if step.State == steps.Done {
			t.Done++
		}
		t.Bars = append(t.Bars, b)
	}
	for i, gap := time.Duration(0), tickGap(axis); i <= axis/gap && share(i*gap) < 93; i++ {
		t.Ticks = append(t.Ticks, tick{Left: percent(share(i * gap)), At: i * gap})
	}
	return t
}

// criticalPath is the chain that has set the run's length: the step that ends last, the one of its
// prerequisites that ended last, and so on back. Of the unfinished steps it starts from the oldest.
func criticalPath(begun []steps.Status, end func(steps.Status) time.Time) map[string]bool {
	path := map[string]bool{}
	for candidates := begun; len(candidates) > 0; {
		last := candidates[0]
		for _, step := range candidates[1:] {
			later := end(step).Compare(end(last))
			// Steps are in dependency order, so of two that finished together the second may have waited for the first.
			if later > 0 || later == 0 && (!last.Active() || step.Active() && step.StartedAt.Before(last.StartedAt)) {
				last = step
			}
		}
		path[last.Name] = true
		candidates = slices.DeleteFunc(slices.Clone(begun), func(s steps.Status) bool {
			return path[s.Name] || !slices.Contains(last.After, s.Name)
		})
	}
	return path
}

// tickGap is a round interval that cuts the axis into a few parts.
func tickGap(axis time.Duration) time.Duration {
	const most, day = 5, 24 * time.Hour
	for _, unit := range []time.Duration{time.Second, time.Minute, time.Hour} {
		for _, count := range []time.Duration{1, 2, 5, 10, 15, 30} {
			if gap := count * unit; axis <= most*gap && gap < day {
				return gap
			}
		}
	}
	return (axis/day/most + 1) * day
}

func percent(share float64) string { return fmt.Sprintf("%.2f%%", share) }
