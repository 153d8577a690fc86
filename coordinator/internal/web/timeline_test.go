package web

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/furrow-dev/furrow/coordinator/internal/status"
	"github.com/furrow-dev/furrow/coordinator/internal/steps"
)

func TestCriticalPath(t *testing.T) {
	pending := steps.Status{Name: "pivot", State: steps.Pending, After: []string{"a"}}
	for name, test := range map[string]struct {
		steps []steps.Status
		want  []string
	}{
		"nothing has begun": {[]steps.Status{pending}, nil},
		"the prerequisite that ended last, not the longest": {
			[]steps.Status{step("long", 0, 30), step("a", 0, 20), step("b", 20, 40, "a"), step("end", 40, 50, "long", "b")},
			[]string{"a", "b", "end"},
		},
		"the oldest unfinished step": {
			[]steps.Status{step("a", 0, 5), step("b", 0, 20), step("new", 20, 0, "b"), step("old", 5, 0, "a"), step("newer", 30, 0, "b"), pending},
			[]string{"a", "old"},
		},
		"a last step that took no time": {[]steps.Status{step("a", 0, 5), step("b", 5, 5, "a")}, []string{"a", "b"}},
	} {
		var got []string
		for _, b := range newTimeline(status.Report{ObservedAt: at(100), Steps: test.steps}).Bars {
			if b.Critical {
				got = append(got, b.Name)
			}
		}
		if diff := cmp.Diff(test.want, got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

func TestAxisStopsAtTheLastFinish(t *testing.T) {
	line := newTimeline(status.Report{ObservedAt: at(9000), Steps: []steps.Status{step("a", 0, 30), step("b", 30, 60, "a")}})
	if b := line.Bars[1]; line.Took != time.Minute || b.Left != "49.80%" || b.Width != "49.80%" {
		t.Errorf("took %s, with the second bar at %s and %s wide; want a minute, and its second half", line.Took, b.Left, b.Width)
	}
}

func TestAnyAxisHasAFewTicks(t *testing.T) {
	for seconds := 1; seconds < 1e9; seconds *= 3 {
		if ticks := newTimeline(status.Report{Steps: []steps.Status{step("a", 0, seconds)}}).Ticks; len(ticks) < 1 || len(ticks) > 8 {
			t.Errorf("an axis of %d s has %d ticks", seconds, len(ticks))
		}
	}
}
