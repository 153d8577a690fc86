package diagnosis

import (
	"fmt"

	"github.com/furrow-dev/furrow/coordinator/internal/finding"
)

// GateUnchecked is raised for a gate that was passed on the Talos API's word, with no agent.
const GateUnchecked finding.Code = "GateUnchecked"

func gateUnchecked() Rule {
	return Rule{Code: GateUnchecked, Check: func(in Input) []Suspicion {
		var found []Suspicion
		for _, step := range in.Steps {
			if step.Unchecked == "" {
				continue
			}
			found = append(found, Suspicion{Scope: step.Node, Finding: finding.Finding{
				Severity: finding.Warning, Subject: step.Name,
				Summary:  fmt.Sprintf("step %s went on without an agent, so nothing checked %s", step.Name, step.Unchecked),
				Evidence: []finding.Evidence{finding.Seen("record", step.StartedAt, "no agent had reported; the gate used the Talos API")},
				Remedy:   "None is needed once the agents run: they make the same check from then on.",
			}})
		}
		return found
	}}
}
