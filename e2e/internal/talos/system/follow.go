package system

import (
	"context"
	"reflect"
	"sync"
	"time"
)

// signal wakes everyone who waits for a change.
type signal struct {
	mu   sync.Mutex
	wake chan struct{}
}

// next returns a channel that is closed by the next notify.
func (s *signal) next() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.wake == nil {
		s.wake = make(chan struct{})
	}
	return s.wake
}

func (s *signal) notify() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.wake != nil {
		close(s.wake)
		s.wake = nil
	}
}

// Value is a fact whose changes wake Await and Follow. What it holds must not be modified.
type Value[T any] struct {
	mu      sync.Mutex
	value   T
	changed *signal
}

// NewValue returns a fact that belongs to one part of the system.
func NewValue[T any](s *System) *Value[T] { return &Value[T]{changed: &s.changed} }

func (v *Value[T]) attach(changed *signal) { v.changed = changed }

// Get returns the fact.
func (v *Value[T]) Get() T {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.value
}

// Set replaces the fact.
func (v *Value[T]) Set(value T) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if !reflect.DeepEqual(v.value, value) {
		v.value = value
		v.changed.notify()
	}
}

// Changed returns a channel that is closed when any fact or service next changes.
func (s *System) Changed() <-chan struct{} { return s.changed.next() }

// Await blocks until met holds, and reports false if ctx ended first.
func (s *System) Await(ctx context.Context, met func() bool) bool {
	for {
		changed := s.Changed()
		if met() {
			return true
		}
		select {
		case <-ctx.Done():
			return false
		case <-changed:
		}
	}
}

// Follow calls run with what want returns. When that changes, it cancels the call, waits for it and
// makes another. While want reports false, the current call is left alone. It returns when ctx ends.
func Follow[T any](ctx context.Context, s *System, want func() (T, bool), run func(context.Context, T)) {
	var (
		current T
		stop    func()
	)
	s.Await(ctx, func() bool {
		next, ok := want()
		if !ok || (stop != nil && reflect.DeepEqual(next, current)) {
			return false
		}
		if stop != nil {
			stop()
		}
		current, stop = next, Start(ctx, func(ctx context.Context) { run(ctx, next) })
		return false
	})
	if stop != nil {
		stop()
	}
}

// Start runs loops in the background. The function that it returns ends them and waits.
func Start(ctx context.Context, loops ...func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	for _, loop := range loops {
		running.Go(func() { loop(ctx) })
	}
	return func() {
		cancel()
		running.Wait()
	}
}

// Sleep waits for d, and reports false if ctx ended first.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return ctx.Err() == nil
	}
}

// Retry calls attempt until it succeeds, and reports false if ctx ended first. Each new error goes
// to the controller's log.
func (s *System) Retry(ctx context.Context, controller string, interval time.Duration, attempt func() error) bool {
	for last := ""; ; {
		err := attempt()
		if err == nil {
			return true
		}
		if ctx.Err() == nil && err.Error() != last {
			last = err.Error()
			s.Logs.Report(controller, err)
		}
		if !Sleep(ctx, interval) {
			return false
		}
	}
}
