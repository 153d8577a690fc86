package snapshot

import (
	"maps"
	"reflect"
	"sync"
	"time"
)

// Board is where observers write the one Snapshot. It is safe for concurrent use.
type Board struct {
	changed chan struct{}

	mu      sync.Mutex
	current Snapshot
	// reported names the nodes that NewReports will return.
	reported map[string]bool
}

// NewBoard returns a board on which nothing is known but the process itself.
func NewBoard(local Local) *Board {
	return &Board{
		changed: make(chan struct{}, 1), reported: map[string]bool{},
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
	b.signal()
}

func (b *Board) signal() {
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

// SetAgent records the state of a node's agent. A mere heartbeat signals no change: the reader sees it
// when it next looks.
func (b *Board) SetAgent(name string, agent Agent) {
	b.mu.Lock()
	defer b.mu.Unlock()
	node, known := b.current.Nodes[name]
	node.Agent.ReportedAt = agent.ReportedAt
	if !known || !reflect.DeepEqual(node.Agent, agent) {
		b.reported[name] = true
		b.signal()
	}
	node.Agent = agent
	b.current.Nodes[name] = node
}

// NewReports returns, by node, the agents that have changed since the last call.
func (b *Board) NewReports() map[string]Agent {
	b.mu.Lock()
	defer b.mu.Unlock()
	agents := make(map[string]Agent, len(b.reported))
	for name := range b.reported {
		agents[name] = b.current.Nodes[name].Agent
	}
	clear(b.reported)
	return agents
}

// SetIncarnation says which machine the node's observers look for from now on.
func (b *Board) SetIncarnation(name string, incarnation int) {
	b.Update(func(s *Snapshot) {
		if s.Nodes[name].Incarnation != incarnation {
			s.Nodes[name] = Node{Incarnation: incarnation}
		}
	})
}
