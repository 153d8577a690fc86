package diagnosis

import (
	"time"

	"github.com/furrow-dev/furrow/coordinator/internal/finding"
	"github.com/furrow-dev/furrow/coordinator/internal/steps"
)

// RemovalBlocked is raised for a node that is being removed or replaced, and that the cluster cannot spare yet.
const RemovalBlocked finding.Code = "RemovalBlocked"

func removalBlocked() Rule {
	// Pods take a while to stop, and replicas to rebuild.
	return Rule{Code: RemovalBlocked, HoldOff: 2 * time.Minute, Check: func(in Input) []Suspicion {
		var found []Suspicion
		for _, step := range in.Steps {
			if step.Kind != steps.Remove && step.Kind != steps.Replace || len(step.Actions) == 0 {
				continue
			}
			attempt := step.Actions[0].In(in.Situation)
			f := finding.Finding{
				Severity: finding.Blocker, Subject: step.Node, WaitingHelps: true,
				Evidence: []finding.Evidence{finding.Seen("kubernetes", attempt.EndedAt, "%s", attempt.Error)},
			}
			switch verb := step.Actions[0].Verb; {
			case attempt.Error == "":
				continue
			case verb == steps.Drain:
				f.Summary = "the node cannot be emptied, so its VM and disks are kept"
				f.Remedy = "Make room on the other nodes for the pod or the replica, or relax the pod's disruption budget."
			case verb == steps.LeaveEtcd:
				f.Summary, f.Evidence[0].Source = "etcd cannot spare the node's member, so its VM and disks are kept", "etcd"
				f.Remedy = "Bring the other control planes back. If most of them are lost, use `furrow restore`."
			default:
				continue
			}
			found = append(found, Suspicion{Scope: step.Node, Since: attempt.FailingSince, Finding: f})
		}
		return found
	}}
}
