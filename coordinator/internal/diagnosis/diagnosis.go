// Package diagnosis names the cause when work cannot go on. It is a pure function of the situation,
// so a saved Snapshot gives the same findings offline. Each rule has a file, and Rules lists them.
package diagnosis

import (
	"cmp"

	"github.com/furrow-dev/furrow/coordinator/internal/finding"
	"github.com/furrow-dev/furrow/coordinator/internal/rule"
	"github.com/furrow-dev/furrow/coordinator/internal/situation"
	"github.com/furrow-dev/furrow/coordinator/internal/steps"
)

// Input is what rules read.
type Input struct {
	*situation.Situation
	Graph steps.Graph
	Steps []steps.Status

	// Diagnose works these out once for all rules. stepAt indexes Steps by name, restarting holds each
	// node's unfinished step that has restarted it, and claimants are the nodes that claim the VIP.
	stepAt     map[string]int
	restarting map[string]string
	claimants  []string
}

// Step returns the named step. One that the graph lacks counts as done.
func (in Input) Step(name string) steps.Status {
	i, ok := in.stepAt[name]
	if !ok {
		return steps.Status{Name: name, State: steps.Done}
	}
	return in.Steps[i]
}

type (
	// Rule looks for one kind of problem.
	Rule = rule.Rule[Input]
	// Suspicion is a rule's result. Its scope is a node's name, or empty for the whole cluster.
	Suspicion = rule.Suspicion
)

// Diagnose applies every rule. The result's Suspected and Reported are the next Snapshot's and the
// next record's fields of those names.
func Diagnose(in Input) rule.Result {
	in.stepAt = make(map[string]int, len(in.Steps))
	for i := range in.Steps {
		in.stepAt[in.Steps[i].Name] = i
	}
	in.restarting = map[string]string{}
	for i := range in.Nodes {
		if step, found := steps.Restarting(in.Record, in.Nodes[i].Name); found {
			in.restarting[in.Nodes[i].Name] = step
		}
	}
	in.claimants = in.vipClaimants()
	clock := rule.Clock{Now: in.Now, Suspected: in.Suspected, HoldOff: in.HoldOff}
	if !in.Local.Acting {
		clock.Vouched = in.Record.Reported
	}
	result := rule.Apply(Rules(), in, clock)
	// A time that is already recorded stays, so that a lasting finding causes no more saves.
	for key, since := range result.Reported {
		result.Reported[key] = cmp.Or(in.Record.Reported[key], since)
	}
	return result
}

// Replay diagnoses a situation that was saved.
func Replay(s *situation.Situation) ([]steps.Status, []finding.Finding, error) {
	graph, err := steps.NewGraph(s.Record)
	if err != nil {
		return nil, nil, err
	}
	statuses := graph.Evaluate(s)
	return statuses, Diagnose(Input{Situation: s, Graph: graph, Steps: statuses}).Findings, nil
}

// Codes lists every code that a rule can raise.
func Codes() []finding.Code { return rule.Codes(Rules()) }
