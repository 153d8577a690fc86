package verify

import (
	"errors"
	"fmt"
	"time"

	"github.com/furrow-dev/furrow/coordinator/internal/finding"
)

// State is how a check ended.
type State string

// The states.
const (
	Passed  State = "passed"
	Failed  State = "failed"
	Skipped State = "skipped"
)

// Report is the outcome of one run.
type Report struct {
	Cluster string   `json:"cluster"`
	Checks  []Result `json:"checks"`
	// Failover is set once the VIP has moved and answered.
	Failover *Failover `json:"failover,omitempty"`
}

// Count counts the checks that ended in a state.
func (r Report) Count(state State) (n int) {
	for _, result := range r.Checks {
		if result.State == state {
			n++
		}
	}
	return n
}

// Result is the outcome of one check.
type Result struct {
	Name  string `json:"name"`
	State State  `json:"state"`
	// Summary says what was proved, the cause of the failure, or why the check was skipped.
	Summary  string             `json:"summary"`
	Evidence []finding.Evidence `json:"evidence,omitempty"`
	Remedy   string             `json:"remedy,omitempty"`
	Seconds  float64            `json:"seconds"`
}

// mostEvidence keeps a failure on every node of a large cluster readable.
const mostEvidence = 12

// failure is the error of a check that knows the cause.
type failure struct {
	cause    string
	evidence []finding.Evidence
	fix      string
}

func (f *failure) Error() string { return f.cause }

// skip is the error of a check that does not apply, and says why.
type skip string

func (s skip) Error() string { return string(s) }

// The sources of evidence.
const (
	byKubernetes  = "kubernetes"
	byWorkstation = "workstation"
	byNodes       = "nodes"
	byTestPod     = "test pod"
)

// seen starts a list of evidence with a fact that was observed just now.
func seen(source, format string, args ...any) []finding.Evidence {
	return []finding.Evidence{finding.Seen(source, time.Time{}, format, args...)}
}

// resultOf words what a check returned.
func (r *run) resultOf(name, proved string, err error) Result {
	if err == nil {
		return Result{Name: name, State: Passed, Summary: proved}
	}
	if why, ok := errors.AsType[skip](err); ok {
		return Result{Name: name, State: Skipped, Summary: string(why)}
	}
	f, ok := errors.AsType[*failure](err)
	if !ok {
		f = &failure{"a request that the check needs failed", seen(byWorkstation, "%v", err), r.askStatus("Run it again.")}
	}
	evidence := f.evidence
	if more := len(evidence) - mostEvidence; more > 0 {
		evidence = append(evidence[:mostEvidence:mostEvidence], seen(byWorkstation, "and %d more", more)...)
	}
	return Result{Name: name, State: Failed, Summary: f.cause, Evidence: evidence, Remedy: f.fix}
}

// askStatus ends a remedy with the command that diagnoses the cluster.
func (r *run) askStatus(remedy string) string {
	return fmt.Sprintf("%s `furrow status %s` may name the cause.", remedy, r.spec.Cluster.Name)
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}
