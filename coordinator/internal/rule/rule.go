// Package rule turns suspicions into findings: it waits out hold-offs, and hides symptoms behind
// their causes. It is a pure function, so the same input gives the same findings offline.
package rule

import (
	"cmp"
	"slices"
	"time"

	"github.com/furrow-dev/furrow/coordinator/internal/finding"
)

// Rule looks for one kind of problem in an In.
type Rule[In any] struct {
	Code finding.Code
	// HoldOff is how long the condition must last, to tell stuck from slow.
	HoldOff time.Duration
	// CausedBy lists the codes that explain this one. While one of them is a blocker in the same
	// scope, this rule's suspicions are hidden, even during the cause's hold-off.
	CausedBy []finding.Code
	// LastResort hides the rule's suspicions behind any blocker of a rule that is not one too.
	LastResort bool
	Check      func(In) []Suspicion
}

// Suspicion is a finding whose condition is true now. The rule supplies its code.
type Suspicion struct {
	finding.Finding
	// Scope is what it concerns, such as a node. An empty scope overlaps every other.
	Scope string
	// Since is when the condition began, if the evidence says. Otherwise it counts from first sight.
	Since time.Time
	// Certain skips the hold-off, for a condition that cannot be mere slowness.
	Certain bool
}

// Clock is the time, and what earlier passes remember of it.
type Clock struct {
	Now time.Time
	// Suspected is the last Result's.
	Suspected map[string]time.Time
	// Vouched is another process's Result.Reported. Those conditions have waited out their hold-offs.
	Vouched map[string]time.Time
	// HoldOff, if set, may replace a rule's own.
	HoldOff func(code finding.Code, standard time.Duration) time.Duration
}

// Result is a diagnosis.
type Result struct {
	// Findings has blockers first, and is never nil.
	Findings []finding.Finding
	// Suspected holds since when each condition has been true, and Reported is the part of it that is
	// in Findings. Both are keyed by code and subject.
	Suspected, Reported map[string]time.Time
}

type raised[In any] struct {
	Suspicion
	rule Rule[In]
}

// Apply runs every rule.
func Apply[In any](rules []Rule[In], in In, clock Clock) Result {
	var all []raised[In]
	for _, rule := range rules {
		if clock.HoldOff != nil {
			rule.HoldOff = clock.HoldOff(rule.Code, rule.HoldOff)
		}
		for _, suspicion := range rule.Check(in) {
			suspicion.Code = rule.Code
			all = append(all, raised[In]{suspicion, rule})
		}
	}

	result := Result{Findings: []finding.Finding{}, Suspected: map[string]time.Time{}, Reported: map[string]time.Time{}}
	for _, r := range all {
		key := string(r.Code) + "/" + r.Subject
		if _, repeated := result.Suspected[key]; repeated {
			continue
		}
		since := cmp.Or(clock.Vouched[key], r.Since, clock.Suspected[key], clock.Now)
		result.Suspected[key] = since
		held := !r.Certain && clock.Now.Sub(since) < r.rule.HoldOff
		if held || slices.ContainsFunc(all, r.explainedBy) {
			continue
		}
		if r.Evidence == nil {
			r.Evidence = []finding.Evidence{}
		}
		result.Findings = append(result.Findings, r.Finding)
		result.Reported[key] = since
	}
	slices.SortStableFunc(result.Findings, func(a, b finding.Finding) int { return cmp.Compare(a.Severity, b.Severity) })
	return result
}

func (r raised[In]) explainedBy(cause raised[In]) bool {
	switch {
	case cause.Severity != finding.Blocker || cause.Code == r.Code:
		return false
	case r.rule.LastResort && !cause.rule.LastResort:
		return true
	}
	return slices.Contains(r.rule.CausedBy, cause.Code) && (cause.Scope == "" || r.Scope == "" || cause.Scope == r.Scope)
}

// Codes lists the rules' codes.
func Codes[In any](rules []Rule[In]) []finding.Code {
	codes := make([]finding.Code, len(rules))
	for i, rule := range rules {
		codes[i] = rule.Code
	}
	return codes
}
