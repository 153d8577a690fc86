package snapshot

import (
	"maps"
	"sync"
	"time"
)

// Board is where observers write the one Snapshot. It is safe for concurrent use.
type Board struct {
	changed chan struct{}

	mu      sync.Mutex
	current Snapshot
}

// NewBoard returns a board on which nothing is known but the process itself.
func NewBoard(local Local) *Board {
	return &Board{
		changed: make(chan struct{}, 1),
		current: Snapshot{
			StartedAt: time.Now(), Local: local, Nodes: map[string]Node{}, Attempts: map[string]Attempt{},
		},
	}
}

// Changed signals, to its one reader, that the Snapshot has changed since the last signal.
func (b *Board) Changed() <-chan struct{} { return b.changed }

// Snapshot returns a copy that later updates leave alone.
func (b *Board) Snapshot() Snapshot {
	b.mu.Lock()
	defer b.mu.Unlock()
	s := b.current
	s.Nodes = maps.Clone(s.Nodes)
	s.Attempts = maps.Clone(s.Attempts)
	return s
}

// Update applies a change. It may set fields and the entries of Nodes and Attempts, and nothing deeper.
func (b *Board) Update(change func(*Snapshot)) {
	b.mu.Lock()
	change(&b.current)
	b.mu.Unlock()
	select {
	case b.changed <- struct{}{}:
	default:
	}
}

// SetTalos records what a node's Talos API shows.
func (b *Board) SetTalos(name string, talos Talos) {
	b.Update(func(s *Snapshot) {
		node := s.Nodes[name]
		node.Talos = talos
		switch {
		case !talos.Running("kubelet"):
			node.KubeletSince = time.Time{}
		case node.KubeletSince.IsZero():
			node.KubeletSince = time.Now()
		}
		s.Nodes[name] = node
	})
}

// SetAgent records the state of a node's agent.
func (b *Board) SetAgent(name string, agent Agent) {
	b.Update(func(s *Snapshot) {
		node := s.Nodes[name]
		node.Agent = agent
		s.Nodes[name] = node
	})
}

// SetIncarnation says which machine the node's observers look for from now on.
func (b *Board) SetIncarnation(name string, incarnation int) {
	b.Update(func(s *Snapshot) {
		if s.Nodes[name].Incarnation != incarnation {
			s.Nodes[name] = Node{Incarnation: incarnation}
		}
	})
}
