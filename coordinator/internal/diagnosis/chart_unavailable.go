package diagnosis

import (
	"time"

	"github.com/furrow-dev/furrow/coordinator/internal/addons"
	"github.com/furrow-dev/furrow/coordinator/internal/finding"
)

// ChartUnavailable is raised when a chart cannot be downloaded.
const ChartUnavailable finding.Code = "ChartUnavailable"

func chartUnavailable() Rule {
	return Rule{Code: ChartUnavailable, HoldOff: 5 * time.Second, Check: func(in Input) []Suspicion {
		var found []Suspicion
		for _, failed := range in.failedCharts(addons.ReasonUnavailable) {
			remedy := "Check that this machine reaches " + failed.addon.Chart.Repository + ", and set HTTPS_PROXY if it must use a proxy."
			if failed.Permanent {
				remedy = "Check what " + failed.addon.Chart.Repository + " lists, and that no proxy serves an old index. " +
					"If upstream has withdrawn the version, use a newer Furrow."
			}
			found = append(found, Suspicion{
				Scope: failed.addon.Name, Since: failed.FailingSince, Certain: failed.Permanent,
				Finding: finding.Finding{
					Severity: finding.Blocker, Subject: failed.addon.Name, WaitingHelps: !failed.Permanent,
					Summary:  "chart " + failed.addon.Chart.String() + " cannot be had: " + failed.Error,
					Evidence: []finding.Evidence{finding.Seen("chart repository", failed.EndedAt, "%s", failed.Error)},
					Remedy:   remedy,
				},
			})
		}
		return found
	}}
}
