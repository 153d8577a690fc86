package diagnosis

import (
	"fmt"
	"strings"
	"time"

	"github.com/furrow-dev/furrow/coordinator/internal/finding"
)

// HelmReleaseLocked is raised when somebody else has left an addon's release pending. Furrow recovers
// its own by itself.
const HelmReleaseLocked finding.Code = "HelmReleaseLocked"

func helmReleaseLocked() Rule {
	// Helm records no owner. One that still lives gives up after five minutes, unless told otherwise.
	return Rule{Code: HelmReleaseLocked, HoldOff: 5 * time.Minute, Check: func(in Input) []Suspicion {
		var found []Suspicion
		for _, addon := range in.Graph.Addons {
			release := in.Kubernetes.Releases[addon.Key()]
			locked := release.Status == "uninstalling" || strings.HasPrefix(release.Status, "pending-") && release.Digest == ""
			if !locked || !in.Kubernetes.Answering {
				continue
			}
			way := "rollback"
			if release.Revision == 1 || release.Status == "uninstalling" {
				way = "uninstall"
			}
			f := finding.Finding{
				Severity: finding.Blocker, Subject: addon.Key(),
				Summary: fmt.Sprintf("somebody else's Helm has left the release %s; whether it still runs cannot be seen, so Furrow leaves it alone", release.Status),
				Evidence: []finding.Evidence{finding.Seen("kubernetes", release.UpdatedAt,
					"revision %d became %s, and Furrow did not start that", release.Revision, release.Status)},
				Remedy: fmt.Sprintf("If nobody is at work on it, run `helm -n %s %s %s`.", addon.Namespace, way, addon.Name),
			}
			if in.Record.Done(addon.Name) {
				f.Severity = finding.Warning
			}
			found = append(found, Suspicion{Scope: addon.Name, Since: release.UpdatedAt, Finding: f})
		}
		return found
	}}
}
