package operator

import (
	"slices"
	"time"
)

// Report is the JSON that plan, up and status print, as a program written against it would read it.
type Report struct {
	Cluster    string    `json:"cluster"`
	Phase      string    `json:"phase"`
	Owner      string    `json:"owner"`
	MetricsURL string    `json:"metricsURL"`
	Acting     bool      `json:"acting"`
	Steps      []Step    `json:"steps"`
	Nodes      []Node    `json:"nodes"`
	Findings   []Finding `json:"findings"`
	Changes    []struct {
		Action, Kind, Name string
	} `json:"changes"`
}

// Step is one of a report's steps.
type Step struct {
	Name       string    `json:"name"`
	State      string    `json:"state"`
	WaitingFor string    `json:"waitingFor"`
	StartedAt  time.Time `json:"startedAt"`
	FinishedAt time.Time `json:"finishedAt"`
}

// Node is one of a report's nodes.
type Node struct {
	Name     string `json:"name"`
	Role     string `json:"role"`
	Address  string `json:"address"`
	Ready    bool   `json:"ready"`
	Etcd     string `json:"etcd"`
	HoldsVIP bool   `json:"holdsVIP"`
	Agent    struct {
		Connected bool `json:"connected"`
	} `json:"agent"`
}

// Finding is one of a report's findings.
type Finding struct {
	Code     string `json:"code"`
	Severity string `json:"severity"`
	Subject  string `json:"subject"`
	Summary  string `json:"summary"`
	Evidence []struct {
		Source, Fact string
	} `json:"evidence"`
	Remedy string `json:"remedy"`
}

// Text is all that the finding says.
func (f Finding) Text() string {
	text := f.Code + " " + f.Subject + ": " + f.Summary
	for _, evidence := range f.Evidence {
		text += "\n  " + evidence.Fact + " (" + evidence.Source + ")"
	}
	return text + "\n  " + f.Remedy
}

// Step returns the named step, or the zero Step.
func (r Report) Step(name string) Step {
	if i := slices.IndexFunc(r.Steps, func(s Step) bool { return s.Name == name }); i >= 0 {
		return r.Steps[i]
	}
	return Step{}
}

// Node returns the named node, or the zero Node.
func (r Report) Node(name string) Node {
	if i := slices.IndexFunc(r.Nodes, func(n Node) bool { return n.Name == name }); i >= 0 {
		return r.Nodes[i]
	}
	return Node{}
}

// Blockers lists the findings that are blockers.
func (r Report) Blockers() []Finding {
	return slices.DeleteFunc(slices.Clone(r.Findings), func(f Finding) bool { return f.Severity != "blocker" })
}

// Finding returns the first finding with that code.
func (r Report) Finding(code string) (Finding, bool) {
	i := slices.IndexFunc(r.Findings, func(f Finding) bool { return f.Code == code })
	if i < 0 {
		return Finding{}, false
	}
	return r.Findings[i], true
}
