package diagnosis

import (
	"strings"
	"time"

	"github.com/furrow-dev/furrow/coordinator/internal/addons"
	"github.com/furrow-dev/furrow/coordinator/internal/finding"
)

// FluxNotSynced is raised when Flux says that it cannot install itself, fetch the repository or apply it.
const FluxNotSynced finding.Code = "FluxNotSynced"

func fluxNotSynced() Rule {
	// Flux's objects fail for a moment while its controllers start.
	return Rule{
		Code: FluxNotSynced, HoldOff: 30 * time.Second, CausedBy: []finding.Code{AddonUnhealthy, PodsRefused, ImagePullFailed, DNSUnreachable},
		Check: func(in Input) []Suspicion {
			var found []Suspicion
			for _, failed := range in.failedCharts(addons.ReasonFluxFailed) {
				remedy := "Check addons.gitOps: its url, ref and credentials, and that pods reach the server."
				switch kind, _, _ := strings.Cut(failed.Error, " "); kind {
				case "Kustomization":
					remedy = "Check addons.gitOps.path, or push a fix for what Flux names."
				case "FluxInstance":
					remedy = "Check addons.overrides.flux, and `kubectl -n flux-system describe fluxinstance flux`."
				}
				found = append(found, Suspicion{Finding: finding.Finding{
					Severity: finding.Blocker, Subject: failed.addon.Name,
					Summary:  "Flux reports a failure of " + failed.Error,
					Evidence: []finding.Evidence{finding.Seen("flux", failed.EndedAt, "%s", failed.Error)},
					Remedy:   remedy + " Flux keeps trying.",
				}})
			}
			return found
		},
	}
}
