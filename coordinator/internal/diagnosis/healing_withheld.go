package diagnosis

import (
	"fmt"

	"github.com/furrow-dev/furrow/coordinator/internal/finding"
	"github.com/furrow-dev/furrow/coordinator/internal/situation"
	"github.com/furrow-dev/furrow/coordinator/internal/steps"
)

// HealingWithheld is raised for a dead node that automatic replacement leaves alone.
const HealingWithheld finding.Code = "HealingWithheld"

func healingWithheld() Rule {
	return Rule{Code: HealingWithheld, Check: eachNode(func(in Input, node situation.Node) *Suspicion {
		if !steps.Overdue(in.Situation, node) {
			return nil
		}
		why := steps.HealingObstacle(in.Situation, in.Record, node)
		if err := steps.Irreplaceable(in.Record, node.Name); err != nil {
			why = err.Error()
		}
		if why == "" {
			return nil
		}
		return &Suspicion{Finding: finding.Finding{
			Severity: finding.Warning, WaitingHelps: true, Summary: "the node is dead, and is not replaced: " + why,
			Evidence: []finding.Evidence{finding.Seen(sourceHarvester, in.DeadSince[node.Name], "%s", in.ProofOfDeath(node))},
			Remedy:   fmt.Sprintf("Mend what holds it back, or decide yourself with `furrow node replace %s %s`.", in.Record.Name(), node.Name),
		}}
	})}
}
