package status

import (
	"context"
	"iter"
	"sync"
	"time"
)

// Feed holds the latest State for any number of readers. A slow reader skips states and delays nobody.
type Feed struct {
	mu     sync.Mutex
	latest *State
	at     time.Time
	next   chan struct{}
}

// NewFeed returns a feed with no state yet.
func NewFeed() *Feed { return &Feed{next: make(chan struct{})} }

// Publish replaces the state.
func (f *Feed) Publish(state State) { f.set(&state) }

// Clear withdraws the state, for a process that no longer observes.
func (f *Feed) Clear() { f.set(nil) }

func (f *Feed) set(state *State) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.latest, f.at = state, time.Now()
	close(f.next)
	f.next = make(chan struct{})
}

// Latest returns the state, if there is one.
func (f *Feed) Latest() (State, bool) {
	state, _ := f.current()
	if state == nil {
		return State{}, false
	}
	return *state, true
}

// Quiet is the age of the state, or 0 when there is none.
func (f *Feed) Quiet() time.Duration {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.latest == nil {
		return 0
	}
	return time.Since(f.at)
}

func (f *Feed) current() (*State, <-chan struct{}) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.latest, f.next
}

// States yields the state now and after each change, at most once per gap, until ctx ends.
func (f *Feed) States(ctx context.Context, gap time.Duration) iter.Seq[State] {
	return func(yield func(State) bool) {
		for {
			state, next := f.current()
			if state != nil && !yield(*state) {
				return
			}
			paced := time.After(gap)
			select {
			case <-ctx.Done():
				return
			case <-next:
			}
			select {
			case <-ctx.Done():
				return
			case <-paced:
			}
		}
	}
}
