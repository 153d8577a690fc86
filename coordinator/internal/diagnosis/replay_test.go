package diagnosis

import (
	"compress/gzip"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/furrow-dev/furrow/coordinator/internal/finding"
	"github.com/furrow-dev/furrow/coordinator/internal/status"
)

// The lab's scenarios save these, as CODE.SCENARIO.json.gz, when FURROW_RECORD names the directory.
const recordings = "testdata/recorded"

// recorded reads a state that a scenario saved.
func recorded(t *testing.T, name string) (state status.State) {
	t.Helper()
	file, err := os.Open(filepath.Join(recordings, name))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	unzipped, err := gzip.NewReader(file)
	if err == nil {
		err = json.NewDecoder(unzipped).Decode(&state)
	}
	if err != nil {
		t.Fatalf("read %s: %v", name, err)
	}
	return state
}

func TestRecordedStatesReplay(t *testing.T) {
	entries, err := os.ReadDir(recordings)
	if err != nil || len(entries) == 0 {
		t.Fatalf("no recordings: %v", err)
	}
	for _, entry := range entries {
		t.Run(entry.Name(), func(t *testing.T) {
			label, _, _ := strings.Cut(entry.Name(), ".")
			want := finding.Code(label)
			_, findings, err := Replay(recorded(t, entry.Name()).Situation())
			if err != nil {
				t.Fatal(err)
			}
			if label != "Healthy" && !slices.ContainsFunc(findings, func(f finding.Finding) bool { return f.Code == want }) {
				t.Errorf("no %s among %+v", want, findings)
			}
			for _, f := range findings {
				if f.Severity == finding.Blocker && f.Code != want {
					t.Errorf("another blocker: %+v", f)
				}
			}
		})
	}
}
