package diagnosis

import (
	"fmt"

	"github.com/furrow-dev/furrow/coordinator/internal/finding"
	"github.com/furrow-dev/furrow/coordinator/internal/steps"
	"github.com/furrow-dev/furrow/harvester"
)

// ActionRefused is raised for a permanent refusal that no other rule explains.
const ActionRefused finding.Code = "ActionRefused"

func actionRefused() Rule {
	return Rule{Code: ActionRefused, LastResort: true, Check: func(in Input) []Suspicion {
		if !anyRefused(in) {
			return nil // spares a large cluster the listing of its upkeep
		}
		actions := steps.Upkeep(in.Situation)
		for _, step := range in.Steps {
			actions = append(actions, step.Actions...)
		}
		remedy := "Fix what the refusal names, and run `furrow up` again."
		if in.Local.Side == harvester.OwnerCluster {
			remedy = "Fix what the refusal names, and run `kubectl -n furrow-system rollout restart daemonset furrow`."
		}
		var found []Suspicion
		for _, action := range actions {
			if attempt := action.In(in.Situation); attempt.Permanent {
				found = append(found, Suspicion{Finding: finding.Finding{
					Severity: finding.Blocker, Subject: action.Key(),
					Summary:  fmt.Sprintf("%s was refused, and is not tried again", action.Key()),
					Evidence: []finding.Evidence{finding.Seen("coordinator", attempt.EndedAt, "%s", attempt.Error)},
					Remedy:   remedy,
				}})
			}
		}
		return found
	}}
}

func anyRefused(in Input) bool {
	for _, attempt := range in.Attempts {
		if attempt.Permanent {
			return true
		}
	}
	return false
}
