package diagnosis

import (
	"github.com/furrow-dev/furrow/coordinator/internal/addons"
	"github.com/furrow-dev/furrow/coordinator/internal/finding"
	"github.com/furrow-dev/furrow/coordinator/internal/steps"
)

// ManagedByFlux is raised when the cluster file asks for a change to a release that Flux has.
const ManagedByFlux finding.Code = "ManagedByFlux"

func managedByFlux() Rule {
	return Rule{Code: ManagedByFlux, Check: func(in Input) []Suspicion {
		var found []Suspicion
		for _, addon := range in.Graph.Addons {
			if attempt := (steps.Action{Verb: steps.Install, Subject: addon.Name}).In(in.Situation); attempt.Reason == addons.ReasonFluxOwns {
				found = append(found, Suspicion{Scope: addon.Name, Finding: finding.Finding{
					Severity: finding.Warning, Subject: addon.Name,
					Summary:  "Flux has this release, so the cluster file's version and values for it were not applied",
					Evidence: []finding.Evidence{finding.Seen("kubernetes", attempt.EndedAt, "%s", attempt.Error)},
					Remedy:   "Make the change in the HelmRelease in Git. `furrow gitops export` writes one from the cluster's spec.",
				}})
			}
		}
		return found
	}}
}
