package status

import (
	"slices"
	"sync"

	"github.com/furrow-dev/furrow/coordinator/internal/finding"
	"github.com/furrow-dev/furrow/coordinator/internal/steps"
)

// Changes is the news in a report.
type Changes struct {
	// Steps have begun, finished, or now wait for something else.
	Steps           []steps.Status
	Raised, Cleared []finding.Finding
}

// Compare finds what next says that last did not.
func Compare(last, next Report) Changes {
	// The order of steps seldom changes, so the index is seldom needed.
	before := sync.OnceValue(func() map[string]steps.Status {
		byName := make(map[string]steps.Status, len(last.Steps))
		for _, step := range last.Steps {
			byName[step.Name] = step
		}
		return byName
	})
	changes := Changes{Raised: missingFrom(last.Findings, next.Findings), Cleared: missingFrom(next.Findings, last.Findings)}
	// A finding whose severity has changed is raised again, and has not cleared.
	changes.Cleared = slices.DeleteFunc(changes.Cleared, func(f finding.Finding) bool {
		return slices.ContainsFunc(next.Findings, func(n finding.Finding) bool { return n.Code == f.Code && n.Subject == f.Subject })
	})
	for i, step := range next.Steps {
		var old steps.Status
		if i < len(last.Steps) && last.Steps[i].Name == step.Name {
			old = last.Steps[i]
		} else {
			old = before()[step.Name]
		}
		if step.State == steps.Done && old.State != steps.Done || step.Active() && (!old.Active() || old.WaitingFor != step.WaitingFor) {
			changes.Steps = append(changes.Steps, step)
		}
	}
	return changes
}

func missingFrom(known, findings []finding.Finding) []finding.Finding {
	return slices.DeleteFunc(slices.Clone(findings), func(f finding.Finding) bool {
		return slices.ContainsFunc(known, func(k finding.Finding) bool {
			return k.Code == f.Code && k.Subject == f.Subject && k.Severity == f.Severity
		})
	})
}
