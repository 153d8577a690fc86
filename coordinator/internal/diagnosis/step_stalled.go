package diagnosis

import (
	"fmt"
	"time"

	"github.com/furrow-dev/furrow/coordinator/internal/finding"
	"github.com/furrow-dev/furrow/coordinator/internal/steps"
)

// StepStalled is raised for a step that makes no progress, when no other rule explains it.
const StepStalled finding.Code = "StepStalled"

// Deadline is how long a kind of step may go without progress, unless the cluster file says otherwise.
func Deadline(kind steps.Kind) time.Duration {
	switch kind {
	case steps.VIP, steps.Agents, steps.Storage, steps.Mirrors:
		return 3 * time.Minute
	case steps.Preflight, steps.Config, steps.Etcd, steps.Pivot:
		return 5 * time.Minute
	case steps.Upgrade, steps.Resize, steps.APIServer, steps.Reconfigure:
		return 15 * time.Minute
	}
	return 10 * time.Minute
}

func stepStalled() Rule {
	return Rule{Code: StepStalled, LastResort: true, CausedBy: []finding.Code{ActionRefused}, Check: func(in Input) []Suspicion {
		var found []Suspicion
		for _, step := range in.Steps {
			deadline := Deadline(step.Kind)
			if set, ok := in.Spec.Diagnosis.Deadlines[string(step.Kind)]; ok {
				deadline = time.Duration(set)
			}
			progressed, known := in.Progress[step.Name]
			if !step.Active() || !known || in.Age(progressed) < deadline {
				continue
			}
			found = append(found, Suspicion{Scope: step.Node, Since: progressed, Finding: finding.Finding{
				Severity: finding.Blocker, Subject: step.Name, WaitingHelps: true,
				Summary: fmt.Sprintf("step %s has waited more than %s for %s, and the evidence does not say why",
					step.Name, deadline, step.WaitingFor),
				Evidence: append(append(lastProven(in, step), in.unreadyPods(step)...), stillUnknown(in, step)...),
				Remedy: fmt.Sprintf("Start from what is unknown above; `furrow bundle %s` saves all that was seen. "+
					"If it is only slow, raise diagnosis.deadlines.%s.", in.Record.Name(), step.Kind),
			}})
		}
		return found
	}}
}

func lastProven(in Input, step steps.Status) []finding.Evidence {
	var latest steps.Status
	for _, name := range step.After {
		if earlier := in.Step(name); earlier.FinishedAt.After(latest.FinishedAt) {
			latest = earlier
		}
	}
	var evidence []finding.Evidence
	if latest.Name != "" {
		evidence = append(evidence, finding.Seen("record", latest.FinishedAt, "last proven: step %s finished", latest.Name))
	}
	for _, action := range step.Actions {
		if attempt := action.In(in.Situation); attempt.Error != "" {
			evidence = append(evidence, finding.Seen("coordinator", attempt.EndedAt, "%s keeps failing: %s", action.Key(), attempt.Error))
		}
	}
	return evidence
}

// stillUnknown lists the sources that are silent about the step's node, or about any node.
func stillUnknown(in Input, step steps.Status) []finding.Evidence {
	const most = 6
	var evidence []finding.Evidence
	for _, missing := range in.Unreached() {
		if len(evidence) < most && (step.Node == "" || missing.Node == "" || missing.Node == step.Node) {
			evidence = append(evidence, finding.Seen("coordinator", in.Now, "unknown: nothing is heard from %s", missing))
		}
	}
	return evidence
}
