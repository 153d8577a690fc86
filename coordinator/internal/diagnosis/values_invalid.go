package diagnosis

import (
	"github.com/furrow-dev/furrow/coordinator/internal/addons"
	"github.com/furrow-dev/furrow/coordinator/internal/finding"
)

// ValuesInvalid is raised when a chart does not render with its values, a manifest does not parse, or the
// API refuses the result.
const ValuesInvalid finding.Code = "ValuesInvalid"

func valuesInvalid() Rule {
	return Rule{Code: ValuesInvalid, Check: func(in Input) []Suspicion {
		var found []Suspicion
		for _, failed := range in.failedCharts(addons.ReasonInvalidValues) {
			found = append(found, Suspicion{Scope: failed.addon.Name, Finding: finding.Finding{
				Severity: finding.Blocker, Subject: failed.addon.Name,
				Summary:  "the addon does not fit its values or Kubernetes " + in.Spec.Kubernetes.Version,
				Evidence: []finding.Evidence{finding.Seen("helm", failed.EndedAt, "%s", failed.Error)},
				Remedy: "Correct what the evidence names in " + keyOf(failed.addon) + ", or set kubernetes.version to one that the addon supports. " +
					"If both are right, its source serves something else than upstream's.",
			}})
		}
		return found
	}}
}
