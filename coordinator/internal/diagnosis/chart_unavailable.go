package diagnosis

import (
	"time"

	"github.com/furrow-dev/furrow/coordinator/internal/addons"
	"github.com/furrow-dev/furrow/coordinator/internal/finding"
)

// ChartUnavailable is raised when a chart or a manifest cannot be downloaded.
const ChartUnavailable finding.Code = "ChartUnavailable"

func chartUnavailable() Rule {
	return Rule{Code: ChartUnavailable, HoldOff: 5 * time.Second, Check: func(in Input) []Suspicion {
		var found []Suspicion
		for _, failed := range in.failedCharts(addons.ReasonUnavailable) {
			remedy := "Check that this machine reaches " + failed.addon.Download() + ", and set HTTPS_PROXY or network.proxy if it must use a proxy. " +
				"A mirror or a local copy goes in " + keyOf(failed.addon) + "."
			if failed.Permanent {
				remedy = "Check what " + failed.addon.Download() + " serves, and that no proxy serves an old index. " +
					"Another version or source goes in " + keyOf(failed.addon) + "."
			}
			found = append(found, Suspicion{
				Scope: failed.addon.Name, Since: failed.FailingSince, Certain: failed.Permanent,
				Finding: finding.Finding{
					Severity: finding.Blocker, Subject: failed.addon.Name, WaitingHelps: !failed.Permanent,
					Summary:  failed.addon.Origin() + " cannot be had: " + failed.Error,
					Evidence: []finding.Evidence{finding.Seen("chart repository", failed.EndedAt, "%s", failed.Error)},
					Remedy:   remedy,
				},
			})
		}
		return found
	}}
}
