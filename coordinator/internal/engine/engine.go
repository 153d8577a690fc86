// Package engine is Furrow's one loop: read the Snapshot, record what it proves, start the actions
// that steps ask for, and publish the state. Resuming and self-management are this loop run again.
package engine

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/furrow-dev/furrow/coordinator/internal/diagnosis"
	"github.com/furrow-dev/furrow/coordinator/internal/record"
	"github.com/furrow-dev/furrow/coordinator/internal/situation"
	"github.com/furrow-dev/furrow/coordinator/internal/snapshot"
	"github.com/furrow-dev/furrow/coordinator/internal/spec"
	"github.com/furrow-dev/furrow/coordinator/internal/status"
	"github.com/furrow-dev/furrow/coordinator/internal/steps"
	"github.com/furrow-dev/furrow/coordinator/internal/store"
)

// tick is the longest that the loop sleeps. Only hold-offs and deadlines need it: changes wake it at once.
const tick = time.Second

// Mode says how much the engine may do.
type Mode int

// The modes.
const (
	// Observe does nothing and saves nothing.
	Observe Mode = iota
	// Rehearse runs only the actions that change nothing, and saves nothing.
	Rehearse
	// Act does the work, while its side owns the cluster.
	Act
)

// World is everything outside the loop.
type World interface {
	// Follow points the observers at what the situation names. It does not block.
	Follow(s *situation.Situation, graph steps.Graph)
	// Do carries an action out. One that writes fails unless the Lease is held throughout.
	Do(ctx context.Context, s *situation.Situation, graph steps.Graph, action steps.Action) error
	// Rest gives the Lease up, if it is held. It does not block.
	Rest()
}

// Config is what an engine works with.
type Config struct {
	Mode    Mode
	Record  record.Record
	Secrets record.Secrets
	Store   store.Store
	Board   *snapshot.Board
	World   World
	Feed    *status.Feed
	Log     *slog.Logger
	// Specs, if set, delivers specs to take the place of the record's.
	Specs <-chan spec.Spec
}

type engine struct {
	Config
	graph    steps.Graph
	runner   *runner
	progress progress
	journal  journal
	// These are carried from each pass to the next.
	suspected, deadSince map[string]time.Time
	last                 *situation.Situation
	// proposed is a spec that waits for this side to own the cluster.
	proposed *spec.Spec
	// forgotten is true once the attempts from before the proposal have been dropped.
	forgotten bool
}

// Run loops until finished accepts a state or ctx ends, and returns the last state. No action is
// still running when it returns.
func Run(ctx context.Context, config Config, finished func(status.State) bool) (status.State, error) {
	graph, err := steps.NewGraph(config.Record)
	if err != nil {
		return status.State{}, err
	}
	e := &engine{Config: config, graph: graph, runner: newRunner(ctx, config), journal: journal{log: config.Log}}
	defer e.runner.stop()

	for {
		state, sleep := e.pass(ctx)
		if finished(state) {
			return state, nil
		}
		if e.relay(ctx, state) {
			sleep = 0
		}
		select {
		case <-ctx.Done():
			return state, context.Cause(ctx)
		case next := <-e.Specs:
			e.proposed, e.forgotten = &next, false
		case <-e.Board.Changed():
		case <-time.After(sleep):
		}
	}
}

// pass goes round the loop once, and says how long it may then sleep.
func (e *engine) pass(ctx context.Context) (status.State, time.Duration) {
	observed, now := e.Board.Snapshot(), time.Now()
	observed.Suspected, observed.DeadSince = e.suspected, e.deadSince

	base, graph, err := e.base(ctx, observed)
	s, graph, statuses := settle(e.last.Next(base, observed, now), graph)
	e.last = s
	s.DeadSince = deadSince(s)
	e.deadSince = s.DeadSince
	s.Progress = e.progress.note(statuses, now)
	result := diagnosis.Diagnose(diagnosis.Input{Situation: s, Graph: graph, Steps: statuses})
	e.suspected = result.Suspected
	if e.Mode == Act {
		s.Record.Reported = result.Reported
	}

	if err == nil {
		e.forgetOldMachines(s)
		err = e.keep(ctx, s, graph)
	}
	e.noteStoreError(observed, err)
	e.World.Follow(s, graph)
	sleep := tick
	if err == nil {
		actions := e.wanted(s, statuses)
		e.dropOldFailures(s, actions, steps.AllDone(statuses))
		sleep = min(tick, e.runner.start(s, graph, actions))
	}
	if !e.runner.busy() && (steps.AllDone(statuses) || !s.Owns()) {
		e.World.Rest()
	}

	state := status.NewState(s, statuses, result.Findings)
	e.journal.note(state.Report)
	e.Feed.Publish(state)
	return state, sleep
}

// wanted lists the actions that the mode allows now.
func (e *engine) wanted(s *situation.Situation, statuses []steps.Status) []steps.Action {
	if e.Mode == Observe || e.Mode == Act && !s.Owns() {
		return nil
	}
	var actions []steps.Action
	if e.Mode == Act {
		actions = steps.Upkeep(s)
		// Holding the Lease while it waits, too, tells a second writer at once who is at work.
		if s.Record.Done(steps.Preflight.Name()) && !steps.AllDone(statuses) {
			actions = append(actions, steps.Action{Verb: steps.HoldLease})
		}
	}
	for _, step := range statuses {
		for _, action := range step.Actions {
			if e.Mode == Act || !action.Writes() {
				actions = append(actions, action)
			}
		}
	}
	return actions
}

// dropOldFailures clears a failed write to Harvester once no action is left to try it again, as when a
// VM appears although its reply was lost. It would otherwise be reported for ever.
func (e *engine) dropOldFailures(s *situation.Situation, wanted []steps.Action, allDone bool) {
	retried := func(a steps.Action) bool {
		asksHarvester := a.Verb == steps.CreateVM || a.Verb == steps.HoldLease || allDone && a.Writes()
		return asksHarvester && (a.In(s).Running || a.In(s).Failures > 0)
	}
	old := s.Local
	if old.WriteFailure == nil && old.RefusedBy == nil || slices.ContainsFunc(wanted, retried) {
		return
	}
	e.Board.Update(func(s *snapshot.Snapshot) {
		if s.Local.WriteFailure == old.WriteFailure && s.Local.RefusedBy == old.RefusedBy {
			s.Local.WriteFailure, s.Local.RefusedBy = nil, nil
		}
	})
}

// forgetOldMachines drops how actions fared on machines that the record no longer has.
func (e *engine) forgetOldMachines(s *situation.Situation) {
	for name, old := range e.Record.Nodes {
		if node := s.Record.Nodes[name]; node.Incarnation != old.Incarnation || node.VMUID != old.VMUID && old.VMUID != "" {
			itsOwn := func(key string) bool { return strings.HasSuffix(key, "/"+name) }
			e.runner.forgetOnly(itsOwn)
			maps.DeleteFunc(s.Attempts, func(key string, a snapshot.Attempt) bool { return itsOwn(key) && !a.Running })
		}
	}
}
