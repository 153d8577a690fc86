// Package finding holds the form in which Furrow names a problem.
package finding

import (
	"fmt"
	"slices"
	"time"
)

// Code names a kind of problem. It is also the finding's metric label and its runbook heading.
type Code string

// Severity says whether a finding stops the work.
type Severity string

// The severities.
const (
	Blocker Severity = "blocker"
	Warning Severity = "warning"
)

// Finding is one problem: what it is, how that is known, and what to do.
type Finding struct {
	Code     Code       `json:"code"`
	Severity Severity   `json:"severity"`
	Subject  string     `json:"subject"`
	Summary  string     `json:"summary"`
	Evidence []Evidence `json:"evidence"`
	Remedy   string     `json:"remedy"`
	// WaitingHelps is true when the problem can pass without anybody acting.
	WaitingHelps bool `json:"waitingHelps"`
}

// Evidence is one observed fact.
type Evidence struct {
	Source     string    `json:"source"`
	Fact       string    `json:"fact"`
	ObservedAt time.Time `json:"observedAt,omitzero"`
}

// Seen builds evidence from a source's observation.
func Seen(source string, at time.Time, format string, args ...any) Evidence {
	return Evidence{Source: source, Fact: fmt.Sprintf(format, args...), ObservedAt: at}
}

// AnyBlocker reports whether a finding stops the work.
func AnyBlocker(findings []Finding) bool {
	return slices.ContainsFunc(findings, func(f Finding) bool { return f.Severity == Blocker })
}
