package diagnosis

import (
	"github.com/furrow-dev/furrow/coordinator/internal/addons"
	"github.com/furrow-dev/furrow/coordinator/internal/finding"
)

// ValuesInvalid is raised when a chart does not render with our values, or the API refuses the result.
const ValuesInvalid finding.Code = "ValuesInvalid"

func valuesInvalid() Rule {
	return Rule{Code: ValuesInvalid, Check: func(in Input) []Suspicion {
		var found []Suspicion
		for _, failed := range in.failedCharts(addons.ReasonInvalidValues) {
			found = append(found, Suspicion{Scope: failed.addon.Name, Finding: finding.Finding{
				Severity: finding.Blocker, Subject: failed.addon.Name,
				Summary:  "the addon does not fit its values or Kubernetes " + in.Spec.Kubernetes.Version,
				Evidence: []finding.Evidence{finding.Seen("helm", failed.EndedAt, "%s", failed.Error)},
				Remedy:   "Set kubernetes.version to one that the chart supports. If it is already, the repository serves another chart than upstream's.",
			}})
		}
		return found
	}}
}
