package operator

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/furrow-dev/furrow/e2e/internal/labtest"
)

// AwaitFinding waits for a finding with the code, and fails at once on a blocker with another. It
// then checks the report as ExpectFinding does.
func (c *Cluster) AwaitFinding(code string, mentions ...string) Finding {
	c.t.Helper()
	report := c.Await("finding "+code, func(r Report) bool {
		_, found := r.Finding(code)
		return found || len(r.Blockers()) > 0
	})
	return c.ExpectFinding(report, code, mentions...)
}

// ExpectFinding checks that the report has a finding with the code, that it has evidence and a remedy
// and says each of mentions, and that no blocker has another code. When FURROW_RECORD names a
// directory, the state behind the finding is saved there for the diagnosis package to replay.
func (c *Cluster) ExpectFinding(report Report, code string, mentions ...string) Finding {
	c.t.Helper()
	for _, blocker := range report.Blockers() {
		if blocker.Code != code {
			c.t.Fatalf("want only %s, got the blocker %s", code, blocker.Text())
		}
	}
	found, ok := report.Finding(code)
	if !ok {
		c.t.Fatalf("no finding %s in %+v", code, report.Findings)
	}
	c.t.Log(found.Text())
	if len(found.Evidence) == 0 || found.Remedy == "" {
		c.t.Errorf("finding %s lacks evidence or a remedy", code)
	}
	for _, mention := range mentions {
		if !strings.Contains(found.Text(), mention) {
			c.t.Errorf("finding %s does not mention %q", code, mention)
		}
	}
	c.Record(code)
	return found
}

// Record saves the cluster's state as LABEL.TEST.json.gz in the directory that FURROW_RECORD names, if
// any. The label is the finding that a replay must give, or "Healthy" for no blocker.
func (c *Cluster) Record(label string) {
	c.t.Helper()
	dir := os.Getenv("FURROW_RECORD")
	if dir == "" {
		return
	}
	var state, packed bytes.Buffer
	printed := c.Start("status", c.Name, "--snapshot").Wait().Stdout
	err := json.Compact(&state, []byte(strings.NewReplacer(c.Lab.Dir, "/lab", labtest.Root(c.t), "/src").Replace(printed)))
	zip := gzip.NewWriter(&packed)
	_, writeErr := state.WriteTo(zip)
	test := regexp.MustCompile(`\W+`).ReplaceAllString(strings.TrimPrefix(c.t.Name(), "Test"), "-")
	if err = errors.Join(err, writeErr, zip.Close()); err == nil {
		err = os.WriteFile(filepath.Join(dir, label+"."+test+".json.gz"), packed.Bytes(), 0o600)
	}
	if err != nil {
		c.t.Fatalf("record the state: %v", err)
	}
}
