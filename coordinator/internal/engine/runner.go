package engine

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"github.com/furrow-dev/furrow/coordinator/internal/situation"
	"github.com/furrow-dev/furrow/coordinator/internal/snapshot"
	"github.com/furrow-dev/furrow/coordinator/internal/steps"
)

const (
	firstRetry   = 200 * time.Millisecond
	slowestRetry = 3 * time.Second
)

// runner runs actions side by side, each key once at a time, and writes how they fare on the board.
type runner struct {
	ctx     context.Context
	cancel  context.CancelFunc
	world   World
	board   *snapshot.Board
	log     *slog.Logger
	running sync.WaitGroup
	count   atomic.Int64
	// era counts calls of forget, so that an action begun before one leaves no result after it.
	era atomic.Int64
}

func newRunner(ctx context.Context, config Config) *runner {
	ctx, cancel := context.WithCancel(ctx)
	return &runner{ctx: ctx, cancel: cancel, world: config.World, board: config.Board, log: config.Log}
}

// start starts the actions that are due, and returns the time until the next of the others is.
func (r *runner) start(s *situation.Situation, graph steps.Graph, actions []steps.Action) time.Duration {
	next := tick
	for _, action := range actions {
		attempt := action.In(s)
		if attempt.Running || attempt.Permanent {
			continue
		}
		if early := pause(action, attempt) - s.Age(attempt.EndedAt); attempt.Tried() && early > 0 {
			next = min(next, early)
			continue
		}
		if r.claim(action) {
			era := r.era.Load()
			r.running.Go(func() { r.run(s, graph, action, era) })
		}
	}
	return next
}

func pause(action steps.Action, attempt snapshot.Attempt) time.Duration {
	if attempt.Succeeded {
		return action.Patience()
	}
	return min(firstRetry<<min(max(attempt.Failures-1, 0), 8), slowestRetry)
}

// claim marks the action as running, unless it is already.
func (r *runner) claim(action steps.Action) (claimed bool) {
	r.board.Update(func(s *snapshot.Snapshot) {
		attempt := s.Attempts[action.Key()]
		claimed, attempt.Running = !attempt.Running, true
		s.Attempts[action.Key()] = attempt
	})
	if claimed && action.Writes() {
		r.count.Add(1)
	}
	return claimed
}

func (r *runner) run(s *situation.Situation, graph steps.Graph, action steps.Action, era int64) {
	ctx, cancel := context.WithTimeout(r.ctx, action.Timeout())
	defer cancel()
	began := time.Now()
	err := r.world.Do(ctx, s, graph, action)
	if action.Writes() {
		r.count.Add(-1)
	}

	var previous snapshot.Attempt
	r.board.Update(func(s *snapshot.Snapshot) {
		previous = s.Attempts[action.Key()]
		s.Attempts[action.Key()] = outcome(previous, err)
		if era != r.era.Load() {
			delete(s.Attempts, action.Key())
		}
	})
	switch {
	case err == nil && !previous.Succeeded:
		r.log.Info("action done", "action", action.Key(), "took", time.Since(began).Round(time.Millisecond))
	case err != nil && err.Error() != previous.Error && r.ctx.Err() == nil:
		r.log.Warn("action failed", "action", action.Key(), "error", err)
	}
}

// outcome reads an error's Permanent and Reason methods, where it has them.
func outcome(previous snapshot.Attempt, err error) snapshot.Attempt {
	now := time.Now()
	if err == nil {
		return snapshot.Attempt{Succeeded: true, EndedAt: now}
	}
	attempt := snapshot.Attempt{Error: err.Error(), EndedAt: now, Failures: previous.Failures + 1, FailingSince: previous.FailingSince}
	if previous.Failures == 0 {
		attempt.FailingSince = now
	}
	var refusal interface{ Permanent() bool }
	attempt.Permanent = errors.As(err, &refusal) && refusal.Permanent()
	var classified interface{ Reason() string }
	if errors.As(err, &classified) {
		attempt.Reason = classified.Reason()
	}
	return attempt
}

// forget drops the results of all actions, including those still running.
func (r *runner) forget() {
	r.board.Update(func(s *snapshot.Snapshot) {
		r.era.Add(1)
		maps.DeleteFunc(s.Attempts, func(_ string, a snapshot.Attempt) bool { return !a.Running })
		for key := range s.Attempts {
			s.Attempts[key] = snapshot.Attempt{Running: true}
		}
	})
}

// forgetOnly drops the results of some actions that have ended.
func (r *runner) forgetOnly(chosen func(key string) bool) {
	r.board.Update(func(s *snapshot.Snapshot) {
		maps.DeleteFunc(s.Attempts, func(key string, a snapshot.Attempt) bool { return chosen(key) && !a.Running })
	})
}

// busy reports whether an action that writes is running.
func (r *runner) busy() bool { return r.count.Load() > 0 }

func (r *runner) stop() {
	r.cancel()
	r.running.Wait()
}
