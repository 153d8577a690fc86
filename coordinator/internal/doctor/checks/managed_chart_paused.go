package checks

import (
	"github.com/furrow-dev/furrow/coordinator/internal/finding"
	"github.com/furrow-dev/furrow/harvester/inspect"
)

// ManagedChartPaused is raised when a stopped upgrade has left a ManagedChart paused.
const ManagedChartPaused finding.Code = "ManagedChartPaused"

func managedChartPaused() Check {
	return beforeUpgrade(Check{Code: ManagedChartPaused, Uses: []string{managedCharts}, Look: func(in Input) []Suspect {
		return gather(in.Harvester.Charts, func(chart inspect.Chart) *Suspect {
			if !chart.Paused {
				return nil
			}
			return &Suspect{
				Severity: finding.Warning, Subject: chart.Key(), Summary: "the chart is paused although no upgrade is running",
				Facts:  []Fact{fact("ManagedChart "+chart.Key(), "spec.paused is true")},
				Remedy: "Check that spec.version is the installed version, then set spec.paused to false.",
			}
		})
	}})
}
