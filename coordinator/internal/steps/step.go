// Package steps is the work of building a cluster, as one graph. A step is a pure function from the
// situation to a verdict: done, or what it waits for and which actions would help.
package steps

import (
	"fmt"

	"github.com/furrow-dev/furrow/coordinator/internal/situation"
)

// Kind is a kind of step. An addon's step has the addon's name as its kind.
type Kind string

// The kinds of step, other than addons.
const (
	Preflight Kind = "preflight"
	VM        Kind = "vm"
	Config    Kind = "config"
	Etcd      Kind = "etcd"
	VIP       Kind = "vip"
	Agents    Kind = situation.AgentsStep
	Join      Kind = "join"
	Storage   Kind = "storage"
	Pivot     Kind = "pivot"
	Mirrors   Kind = "mirrors"
	Remove    Kind = "remove"
)

// Name is the name of the one step of this kind.
func (k Kind) Name() string { return string(k) }

// Of is the name of a node's step of this kind.
func (k Kind) Of(node string) string { return string(k) + "/" + node }

// Step is one part of the work.
type Step struct {
	Kind Kind
	// Node is set for work that is done once for each node.
	Node string
	// After names the steps that must be done first. A name that the graph lacks counts as done.
	After  []string
	Decide func(*situation.Situation) Verdict
}

// Name is unique in the graph.
func (s Step) Name() string {
	if s.Node == "" {
		return s.Kind.Name()
	}
	return s.Kind.Of(s.Node)
}

// Verdict is what a step makes of the situation.
type Verdict struct {
	Done bool
	// WaitingFor completes the sentence "waiting for ...". A text that is new counts as progress.
	WaitingFor string
	Actions    []Action
	// Unchecked says what the gate passed over for want of an agent.
	Unchecked string
}

func done() Verdict { return Verdict{Done: true} }

func wait(format string, args ...any) Verdict {
	return Verdict{WaitingFor: fmt.Sprintf(format, args...)}
}

// doing adds an action to a verdict.
func (v Verdict) doing(verb Verb, subject string) Verdict {
	v.Actions = append(v.Actions, Action{verb, subject})
	return v
}

// without notes what went unchecked, if skipped is true.
func (v Verdict) without(skipped bool, what string) Verdict {
	if skipped {
		v.Unchecked = what
	}
	return v
}
