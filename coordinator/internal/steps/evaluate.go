package steps

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/furrow-dev/furrow/coordinator/internal/situation"
)

// State is how far a step has come.
type State string

// The states.
const (
	// Pending: an earlier step is not done.
	Pending State = "pending"
	// Waiting: for a signal.
	Waiting State = "waiting"
	// Running: one of its actions is under way.
	Running State = "running"
	Done    State = "done"
)

// Status is a step at one moment.
type Status struct {
	Name       string    `json:"name"`
	Kind       Kind      `json:"kind"`
	Node       string    `json:"node,omitempty"`
	After      []string  `json:"after"`
	State      State     `json:"state"`
	WaitingFor string    `json:"waitingFor"`
	StartedAt  time.Time `json:"startedAt,omitzero"`
	FinishedAt time.Time `json:"finishedAt,omitzero"`
	Unchecked  string    `json:"unchecked,omitempty"`
	Actions    []Action  `json:"-"`
	// Restarts, Away and Stopped are the Verdict's.
	Restarts string `json:"-"`
	Away     bool   `json:"-"`
	Stopped  bool   `json:"-"`
}

// Active reports whether the step has begun and not finished.
func (s Status) Active() bool { return s.State == Waiting || s.State == Running }

// Settled reports whether the record already has the step as finished.
func (s Status) Settled() bool { return !s.FinishedAt.IsZero() }

// Evaluate asks each step whose turn has come. A step opens only once the record shows the earlier
// ones finished, so a step that is Done here and not there yet must be recorded and evaluated again.
func (g Graph) Evaluate(s *situation.Situation) []Status {
	statuses := make([]Status, len(g.Steps))
	for i, step := range g.Steps {
		statuses[i] = evaluate(step, s)
	}
	return statuses
}

func evaluate(step Step, s *situation.Situation) Status {
	name, after := step.Name(), slices.Clip(step.After)
	if after == nil {
		after = []string{} // a list in JSON
	}
	history := s.Record.Steps[name]
	status := Status{
		Name: name, Kind: step.Kind, Node: step.Node, After: after, State: Done,
		StartedAt: history.StartedAt, FinishedAt: history.FinishedAt, Unchecked: history.Unchecked,
	}
	if status.Settled() {
		return status
	}
	if open := slices.DeleteFunc(slices.Clone(step.After), s.Record.Done); len(open) > 0 {
		status.State, status.WaitingFor = Pending, list(open)
		return status
	}
	verdict := step.Decide(s)
	if verdict.Unchecked != "" {
		status.Unchecked = verdict.Unchecked
	}
	if verdict.Done {
		return status
	}
	status.State, status.WaitingFor, status.Actions = Waiting, verdict.WaitingFor, verdict.Actions
	status.Restarts, status.Away, status.Stopped = verdict.Restarts, verdict.Away, verdict.Stopped
	if slices.ContainsFunc(verdict.Actions, func(a Action) bool { return a.In(s).Running }) {
		status.State = Running
	}
	return status
}

// AllDone reports whether nothing is left to do.
func AllDone(statuses []Status) bool {
	return !slices.ContainsFunc(statuses, func(s Status) bool { return s.State != Done })
}

// list names the first few items and counts the rest.
func list(items []string) string {
	const most = 3
	if len(items) <= most {
		return strings.Join(items, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(items[:most], ", "), len(items)-most)
}
