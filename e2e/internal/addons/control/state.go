// Package control is how an addon's container, which cannot see the lab's directory, learns of faults and
// logs events: it long-polls a host that furrow-lab-upstream serves.
package control

import (
	"context"
	"sync"

	"github.com/furrow-dev/furrow/e2e/internal/faults"
)

// State holds the faults in force and wakes those who wait for a change. The zero value has no faults.
type State struct {
	mu      sync.Mutex
	set     faults.Set
	changed chan struct{}
}

// Update replaces the faults in force.
func (s *State) Update(set faults.Set) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.set = set
	if s.changed != nil {
		close(s.changed)
		s.changed = nil
	}
}

// Has reports whether the fault is in force for target.
func (s *State) Has(name faults.Name, target string) bool {
	set, _ := s.current()
	return set.Has(name, target)
}

// Faults returns the faults in force.
func (s *State) Faults() faults.Set {
	set, _ := s.current()
	return set
}

// Until waits for holds to be true of the faults in force. It returns false if ctx ends first.
func (s *State) Until(ctx context.Context, holds func(faults.Set) bool) bool {
	for {
		set, changed := s.current()
		if holds(set) {
			return true
		}
		select {
		case <-ctx.Done():
			return false
		case <-changed:
		}
	}
}

func (s *State) current() (faults.Set, <-chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.changed == nil {
		s.changed = make(chan struct{})
	}
	return s.set, s.changed
}
