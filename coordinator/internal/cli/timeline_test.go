package cli

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/furrow-dev/furrow/coordinator/internal/statedir"
	"github.com/furrow-dev/furrow/coordinator/internal/status"
	"github.com/furrow-dev/furrow/coordinator/internal/steps"
)

func TestTimelineOfARunThatEndedInPreflight(t *testing.T) {
	o := newOperator(t)
	o.run(exitNotFound, "furrow up -f FILE", "timeline", "demo")
	o.run(exitBadInput, "one cluster name", "timeline")

	began := time.Unix(0, 0).UTC()
	state, stateErr := json.Marshal(status.State{Report: status.Report{Cluster: "demo", ObservedAt: began.Add(1500 * time.Millisecond), Steps: []steps.Status{
		{Name: "preflight", State: steps.Waiting, WaitingFor: "a bootable image", StartedAt: began}, {Name: "etcd", State: steps.Pending},
	}}})
	dir, err := statedir.Root(filepath.Join(o.home, ".furrow")).Cluster("demo")
	if err != nil || stateErr != nil {
		t.Fatal(err, stateErr)
	}
	if err := os.MkdirAll(filepath.Dir(dir.LastState()), 0o700); err != nil {
		t.Fatal(err)
	}
	o.write(strings.TrimPrefix(dir.LastState(), o.home), string(state))

	if text := o.run(exitDone, "", "timeline", "demo"); !strings.Contains(text, "1.5s so far") || !strings.Contains(text, "waiting for a bootable image") {
		t.Errorf("as text:\n%s", text)
	}
	const want = `{"cluster":"demo","runs":[{"startedAt":"1970-01-01T00:00:00Z","seconds":1.5,"steps":[` +
		`{"name":"preflight","state":"waiting","waitingFor":"abootableimage","startSeconds":0,"seconds":1.5,"critical":true}]}]}`
	if got := strings.Join(strings.Fields(o.run(exitDone, "", "timeline", "demo", "-o", "json")), ""); got != want {
		t.Errorf("as JSON, without its spaces:\n%s\nwant:\n%s", got, want)
	}
}
