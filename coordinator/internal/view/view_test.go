package view

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/charmbracelet/x/ansi"

	"github.com/furrow-dev/furrow/coordinator/internal/finding"
	"github.com/furrow-dev/furrow/coordinator/internal/status"
	"github.com/furrow-dev/furrow/coordinator/internal/steps"
)

func report(text string, nodes int) status.Report {
	now := time.Now()
	r := status.Report{Cluster: text, Phase: status.Provisioning, ObservedAt: now, MetricsURL: text, Findings: []finding.Finding{{
		Code: "NoAddress", Severity: finding.Blocker, Subject: text, Summary: text, Remedy: text,
		Evidence: []finding.Evidence{{Source: text, Fact: text, ObservedAt: now.Add(-3 * time.Second)}},
	}}}
	for i := range nodes {
		name := fmt.Sprintf("node-%d", i)
		r.Nodes = append(r.Nodes, status.Node{Name: name, VM: text, Stage: text})
		r.Steps = append(r.Steps, steps.Status{Name: "vm/" + name, State: steps.Done, StartedAt: now.Add(-time.Minute), FinishedAt: now})
	}
	r.Steps = append(r.Steps, steps.Status{Name: "etcd", State: steps.Waiting, WaitingFor: text, StartedAt: now.Add(-42 * time.Second)})
	return r
}

func TestTextStaysText(t *testing.T) {
	hostile := report("a\x1b]0;title\x07\x1b[2J\r\nBLOCKER forged\u202e\u009b", 1)
	var piped strings.Builder
	NewProgress(&piped, false).Show(hostile)
	for name, text := range map[string]string{"report": strings.Join(Style(false).Report(hostile), "\n"), "piped": piped.String()} {
		if strings.ContainsAny(text, "\x1b\x07\r\u202e\u009b") || strings.Contains(text, "\nBLOCKER forged") || !strings.Contains(text, "forged") {
			t.Errorf("%s:\n%q", name, text)
		}
	}
}

func TestPipedProgressPrintsEachChangeOnce(t *testing.T) {
	var out strings.Builder
	progress, r := NewProgress(&out, false), report("the agent", 0)
	progress.Show(r)
	progress.Show(r)
	next := report("the agent", 0)
	next.Findings, next.Steps[0].State, next.Steps[0].FinishedAt = nil, steps.Done, next.ObservedAt
	progress.Show(next)
	for _, line := range []string{"etcd: waiting for the agent", "BLOCKER NoAddress", "3.0s ago", "etcd: done in 42s", "cleared NoAddress"} {
		if n := strings.Count(out.String(), line); n != 1 {
			t.Errorf("%q is printed %d times:\n%s", line, n, &out)
		}
	}
}

func TestLiveFrameFitsTheScreenAndKeepsWhatMatters(t *testing.T) {
	for _, nodes := range []int{1, 12, 200} {
		frame := (&live{style: true}).frame(report(strings.Repeat("long ", 20), nodes), 60, 23)
		text := ansi.Strip(strings.Join(frame, "\n"))
		if len(frame) > 23 || !strings.Contains(text, "BLOCKER NoAddress") || !strings.Contains(text, "etcd") || !strings.Contains(text, "42s") {
			t.Errorf("with %d nodes:\n%s", nodes, text)
		}
		for _, line := range frame {
			if ansi.StringWidth(line) >= 60 {
				t.Errorf("with %d nodes, a line would wrap: %q", nodes, line)
			}
		}
	}
}

func TestAStepWithNoRecordedStartHasTakenNoTime(t *testing.T) {
	r := report("the agent", 0)
	r.Steps[0].StartedAt = time.Time{}
	if text := strings.Join(Style(false).steps(r, r.Steps), "\n"); !strings.Contains(text, " "+span(0)+" ") {
		t.Errorf("got %q", text)
	}
}
