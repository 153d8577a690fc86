package timeline

import (
	"fmt"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/furrow-dev/furrow/coordinator/internal/status"
	"github.com/furrow-dev/furrow/coordinator/internal/steps"
)

func at(second int) time.Time { return time.Unix(1e9+int64(second), 0) }

func done(name string, from, to int, after ...string) steps.Status {
	return steps.Status{Name: name, State: steps.Done, StartedAt: at(from), FinishedAt: at(to), After: after}
}

func TestRunsAndTheirCriticalPaths(t *testing.T) {
	for name, test := range map[string]struct {
		steps []steps.Status
		want  []string
	}{
		"nothing has begun": {[]steps.Status{{Name: "a", State: steps.Pending}}, nil},
		"the slower branch decides": {
			[]steps.Status{done("a", 0, 2), done("slow", 2, 9, "a"), done("quick", 2, 5, "a"), done("z", 9, 10, "slow", "quick")},
			[]string{"10s, ended true: *a 0+2 *slow 2+7 quick 2+3 *z 9+1"},
		},
		"a step that takes no time": {
			[]steps.Status{done("a", 0, 2), done("b", 2, 2, "a"), done("c", 2, 2, "a", "b")},
			[]string{"2s, ended true: *a 0+2 *b 2+0 *c 2+0"},
		},
		"a later change is under way": {
			[]steps.Status{
				done("a", 0, 2), {Name: "new", State: steps.Waiting, StartedAt: at(90), After: []string{"a"}},
				done("z", 2, 3, "a", "new"), {Name: "next", State: steps.Pending},
			},
			[]string{"3s, ended true: *a 0+2 *z 2+1", "10s, ended false: *new 0+10"},
		},
		"a clock that is behind": {[]steps.Status{done("a", 5, 3)}, []string{"0s, ended true: *a 0+0"}},
	} {
		var got []string
		for _, run := range Of(status.Report{Steps: test.steps, ObservedAt: at(100)}).Runs {
			line := fmt.Sprintf("%gs, ended %t:", run.Seconds, !run.FinishedAt.IsZero())
			for _, s := range run.Steps {
				line += fmt.Sprintf(" %s%s %g+%g", map[bool]string{true: "*"}[s.Critical], s.Name, s.StartSeconds, s.Seconds)
			}
			got = append(got, line)
		}
		if diff := cmp.Diff(test.want, got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}
