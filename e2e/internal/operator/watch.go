package operator

import (
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/furrow-dev/furrow/e2e/internal/labtest"
)

// Run is a `furrow up` in the background.
type Run struct {
	*labtest.Process
	cluster *Cluster
}

// Up starts `furrow up -o json`, and returns once `status` can see it or it has ended. If the test
// fails, its progress lines are logged.
func (c *Cluster) Up(args ...string) *Run {
	c.t.Helper()
	run := &Run{Process: c.Start(append([]string{"up", "-f", c.File, "-o", "json", "--timeout", "20m"}, args...)...), cluster: c}
	c.t.Cleanup(func() {
		if c.t.Failed() || os.Getenv("FURROW_SHOW_PROGRESS") != "" {
			c.t.Logf("furrow up said:\n%s", run.Stderr())
		}
	})
	labtest.Eventually(c.t, Patience, func() error {
		if !run.ended() && !strings.Contains(run.Stderr(), "] ") {
			return fmt.Errorf("furrow up has shown no progress")
		}
		return nil
	})
	return run
}

func (r *Run) ended() bool {
	select {
	case <-r.Done():
		return true
	default:
		return false
	}
}

// End waits for the run, which must end with the exit code, and returns its report.
func (r *Run) End(exitCode int) Report {
	r.cluster.t.Helper()
	select {
	case <-r.Done():
	case <-time.After(Patience + r.cluster.ExtraPatience):
		r.cluster.t.Fatalf("furrow up has not ended after %s", Patience+r.cluster.ExtraPatience)
	}
	result := r.Wait()
	if result.ExitCode != exitCode {
		r.cluster.t.Fatalf("furrow up: exit code %d, want %d\n%s", result.ExitCode, exitCode, result.Stdout)
	}
	return r.cluster.decode(result)
}

// Ready waits for the run, which must leave a Ready cluster that owns itself.
func (r *Run) Ready() Report {
	r.cluster.t.Helper()
	report := r.End(0)
	if report.Phase != "Ready" || report.Owner != "cluster" {
		r.cluster.t.Fatalf("phase %s and owner %s, want Ready and cluster", report.Phase, report.Owner)
	}
	return report
}

// BlockersShown lists, once each and sorted, the code of every blocker that the run has printed.
func (r *Run) BlockersShown() []string {
	var codes []string
	for _, match := range regexp.MustCompile(`\] BLOCKER (\w+)`).FindAllStringSubmatch(r.Stderr(), -1) {
		codes = append(codes, match[1])
	}
	slices.Sort(codes)
	return slices.Compact(codes)
}

// Await follows `furrow status --watch` until a report satisfies the condition, which what describes.
func (c *Cluster) Await(what string, condition func(Report) bool) (last Report) {
	c.t.Helper()
	watch := c.Start("status", c.Name, "--watch", "-o", "json")
	defer watch.Wait()
	defer func() {
		select {
		case <-watch.Done():
		default:
			watch.Signal(syscall.SIGTERM)
		}
	}()
	for read, deadline := 0, time.Now().Add(Patience); time.Now().Before(deadline); {
		line, _, complete := strings.Cut(watch.Stdout()[read:], "\n")
		if !complete {
			select {
			case <-watch.Done():
				c.t.Fatalf("waiting for %s: furrow status ended: %s", what, watch.Stderr())
			case <-time.After(50 * time.Millisecond):
			}
			continue
		}
		read, last = read+len(line)+1, Report{}
		if err := json.Unmarshal([]byte(line), &last); err != nil {
			c.t.Fatalf("furrow status --watch printed %q: %v", line, err)
		}
		if condition(last) {
			return last
		}
	}
	c.t.Fatalf("after %s, still waiting for %s; the last report was %+v", Patience, what, last)
	return last
}

// AwaitStep waits until the step is done.
func (c *Cluster) AwaitStep(name string) Report {
	c.t.Helper()
	return c.Await("step "+name, func(r Report) bool { return r.Step(name).State == "done" })
}

// AwaitNoBlocker waits until every blocker has cleared.
func (c *Cluster) AwaitNoBlocker() Report {
	c.t.Helper()
	return c.Await("the blockers to clear", func(r Report) bool { return len(r.Blockers()) == 0 })
}
