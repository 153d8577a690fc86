package view

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/furrow-dev/furrow/coordinator/internal/timeline"
)

func TestTimelineIsToScale(t *testing.T) {
	got := Style(false).Timeline(timeline.Timeline{Cluster: "demo", Runs: []timeline.Run{{StartedAt: time.Unix(0, 0), Seconds: 80, Steps: []timeline.Step{
		{Name: "vm", Seconds: 20, Critical: true},
		{Name: "brief", StartSeconds: 20, Seconds: 0.1},
		{Name: "etcd", StartSeconds: 20, Seconds: 60, Critical: true, WaitingFor: "the\nAPI"},
	}}}})
	want := []string{
		"demo  1970-01-01 00:00:00 UTC  1m20s so far",
		"STEP   START  TOOK  SHARE",
		"vm     0.0s   20s   25%    " + strings.Repeat("█", 10),
		"brief  20s    0.1s         " + strings.Repeat(" ", 10) + "░",
		"etcd   20s    1m0s  75%    " + strings.Repeat(" ", 10) + strings.Repeat("█", 30) + "  waiting for the API",
	}
	if diff := cmp.Diff(want, got[:len(want)]); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}
