// Package steps is the work of building a cluster, as one graph. A step is a pure function from the
// situation to a verdict: done, or what it waits for and which actions would help.
package steps

import (
	"cmp"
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
	// Addon is the kind of every step that the user has named.
	Addon   Kind = "addon"
	Remove  Kind = "remove"
	Replace Kind = "replace"

	Upgrade     Kind = "upgrade"
	Resize      Kind = "resize"
	APIServer   Kind = "apiserver"
	Reconfigure Kind = "reconfigure"
	Manifests   Kind = "manifests"
)

// Rolls reports whether steps of this kind roll a change out over running nodes.
func (k Kind) Rolls() bool {
	return k == Upgrade || k == Resize || k == APIServer || k == Reconfigure || k == Manifests
}

// Name is the name of the one step of this kind.
func (k Kind) Name() string { return string(k) }

// Of is the name of a node's step of this kind.
func (k Kind) Of(node string) string { return string(k) + "/" + node }

// Step is one part of the work.
type Step struct {
	Kind Kind
	// Node is set for work that is done once for each node.
	Node string
	// Named is the name of a step that the user has named.
	Named string
	// After names the steps that must be done first. A name that the graph lacks counts as done.
	After  []string
	Decide func(*situation.Situation) Verdict
}

// Name is unique in the graph.
func (s Step) Name() string {
	if s.Node == "" {
		return cmp.Or(s.Named, s.Kind.Name())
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
	// Restarts is the ID of the boot that the actions end, if they restart the step's node.
	Restarts string
	// Away is true while the step waits for its node to come back.
	Away bool
	// Stopped is true when the step has given up, and waits for an operator.
	Stopped bool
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
