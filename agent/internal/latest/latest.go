// Package latest passes on values of which only the newest matters, so that a slow reader never
// holds up a writer.
package latest

import (
	"context"
	"sync"
)

// Value holds the newest T. Its zero value is ready for use.
type Value[T comparable] struct {
	mu      sync.Mutex
	value   T
	changed chan struct{}
}

// Get returns the value, and a channel that is closed when it next changes.
func (v *Value[T]) Get() (T, <-chan struct{}) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.changed == nil {
		v.changed = make(chan struct{})
	}
	return v.value, v.changed
}

// Set replaces the value.
func (v *Value[T]) Set(value T) { v.Update(func(T) T { return value }) }

// Update replaces the value with what next makes of it, as one step.
func (v *Value[T]) Update(next func(T) T) {
	v.mu.Lock()
	defer v.mu.Unlock()
	value := next(v.value)
	if value == v.value {
		return
	}
	v.value = value
	if v.changed != nil {
		close(v.changed)
		v.changed = nil
	}
}

// Follow sends a part of the value whenever that part changes, starting from its zero value, until
// the context ends. The channel is never closed.
func Follow[T, P comparable](ctx context.Context, v *Value[T], part func(T) P) <-chan P {
	parts := make(chan P)
	go func() {
		var sent P
		for {
			value, changed := v.Get()
			next, out := part(value), parts
			if next == sent {
				out = nil
			}
			select {
			case out <- next:
				sent = next
			case <-changed:
			case <-ctx.Done():
				return
			}
		}
	}()
	return parts
}
