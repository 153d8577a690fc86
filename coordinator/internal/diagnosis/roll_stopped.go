package diagnosis

import (
	"fmt"
	"slices"
	"time"

	"github.com/furrow-dev/furrow/coordinator/internal/finding"
	"github.com/furrow-dev/furrow/coordinator/internal/situation"
	"github.com/furrow-dev/furrow/coordinator/internal/steps"
	"github.com/furrow-dev/furrow/coordinator/internal/talos"
)

// RollStopped is raised for the node at which a roll has stopped. No later node is touched.
const RollStopped finding.Code = "RollStopped"

const (
	// rollHoldOff allows for an install, a reboot and a volume's rebuild.
	rollHoldOff = 10 * time.Minute
	// refusalShare is the part of the hold-off for which an action may keep failing.
	refusalShare = 5
)

func rollStopped() Rule {
	return Rule{Code: RollStopped, HoldOff: rollHoldOff, Check: func(in Input) []Suspicion {
		var found []Suspicion
		for _, step := range in.Steps {
			if !step.Kind.Rolls() || !step.Active() {
				continue
			}
			if s := in.rollTrouble(step); s != nil {
				s.Scope, s.Subject, s.Severity = step.Node, step.Name, finding.Blocker
				s.Summary += "; no further node is touched"
				found = append(found, *s)
			}
		}
		return found
	}}
}

func (in Input) rollTrouble(step steps.Status) *Suspicion {
	node, restart := in.Node(step.Node), in.Record.Steps[step.Name].Restart
	wayOut := fmt.Sprintf("Mend the node, change the cluster file back, or run `furrow node replace %s %s`.", in.Record.Name(), node.Name)
	if step.Stopped {
		return &Suspicion{Certain: true, Finding: finding.Finding{
			Summary: "the node restarts, but comes back without the change",
			Evidence: []finding.Evidence{
				finding.Seen("record", restart.At, "it was restarted %d times", restart.Count),
				talosSays(node, "it runs Talos %s; Talos falls back to the old version when the new one does not boot", node.Talos.Version),
			},
			Remedy: "Read the VM's console during a boot. " + wayOut,
		}}
	}
	refused := slices.ContainsFunc(step.Actions, func(a steps.Action) bool { return a.In(in.Situation).Permanent })
	if step.Away && !refused {
		return &Suspicion{Since: restart.At, Finding: finding.Finding{
			WaitingHelps: true, Summary: "the node has not come back from the change",
			Evidence: append(portEvidence(node), in.vmEvidence(node), finding.Seen("coordinator", in.Now, "waiting for %s", step.WaitingFor)),
			Remedy:   "Open the VM's console in Harvester. " + wayOut,
		}}
	}
	for _, action := range step.Actions {
		if attempt := action.In(in.Situation); attempt.Error != "" && attempt.Reason != talos.NeedsReboot {
			patience := in.HoldOff(RollStopped, rollHoldOff) / refusalShare
			return &Suspicion{Since: attempt.FailingSince, Certain: attempt.Permanent || in.Age(attempt.FailingSince) >= patience, Finding: finding.Finding{
				WaitingHelps: !attempt.Permanent, Summary: fmt.Sprintf("%s keeps failing", action.Verb),
				Evidence: []finding.Evidence{finding.Seen("coordinator", attempt.EndedAt, "%s", attempt.Error)},
				Remedy:   "Fix what the error names, such as a disruption budget or an image that cannot be pulled, or change the cluster file back.",
			}}
		}
	}
	return nil
}

// disturbed reports whether Furrow has taken the node out of service, and it is not overdue.
func (in Input) disturbed(node situation.Node) bool {
	step, restarted := in.restarting[node.Name]
	return node.Record.Replacing != "" || restarted && in.Age(in.Record.Steps[step].Restart.At) < in.HoldOff(RollStopped, rollHoldOff)
}
