package diagnosis

import (
	"slices"
	"time"

	"github.com/furrow-dev/furrow/coordinator/internal/finding"
	"github.com/furrow-dev/furrow/coordinator/internal/steps"
)

// RemovalBlocked is raised for a leaving node that cannot be emptied.
const RemovalBlocked finding.Code = "RemovalBlocked"

func removalBlocked() Rule {
	// Pods take a while to stop, and replicas to rebuild.
	return Rule{Code: RemovalBlocked, HoldOff: 2 * time.Minute, Check: func(in Input) []Suspicion {
		var found []Suspicion
		for _, name := range in.Record.Leaving() {
			drain := steps.Action{Verb: steps.Drain, Subject: name}
			attempt := drain.In(in.Situation)
			if attempt.Error == "" || !slices.Contains(in.Step(steps.Remove.Of(name)).Actions, drain) {
				continue
			}
			found = append(found, Suspicion{Scope: name, Since: attempt.FailingSince, Finding: finding.Finding{
				Severity: finding.Blocker, Subject: name, WaitingHelps: true,
				Summary:  "the node cannot be emptied, so its VM and disks are kept",
				Evidence: []finding.Evidence{finding.Seen("kubernetes", attempt.EndedAt, "%s", attempt.Error)},
				Remedy:   "Make room on the other nodes for the pod or the replica, or relax the pod's disruption budget.",
			}})
		}
		return found
	}}
}
