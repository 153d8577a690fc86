package checks

import (
	"slices"
	"time"

	"github.com/furrow-dev/furrow/coordinator/internal/finding"
	"github.com/furrow-dev/furrow/harvester/inspect"
)

// ManagedChartNotReady is raised when Fleet cannot bring one of Harvester's charts or bundles to Ready.
const ManagedChartNotReady finding.Code = "ManagedChartNotReady"

func managedChartNotReady() Check {
	return Check{
		Code: ManagedChartNotReady, HoldOff: 5 * time.Minute, CausedBy: []finding.Code{HelmReleaseLocked},
		Uses: []string{managedCharts, bundles},
		Look: func(in Input) []Suspect {
			return gather(slices.Concat(in.Harvester.Charts, in.Harvester.Bundles), in.unreadyChart)
		},
	}
}

func (in Input) unreadyChart(chart inspect.Chart) *Suspect {
	_, upgrading := in.upgrade()
	failed := mentions(chart.Ready.Message, "errapplied")
	if chart.Ready.Status == "" || chart.Ready.Status == "True" || (upgrading && !failed) {
		return nil
	}
	s := &Suspect{
		Severity: in.refusesUpgrade(), Subject: chart.Key(), Scope: chart.Release, Since: chart.Ready.Since,
		Summary: "the chart is not ready, which stops an upgrade",
		Facts:   []Fact{fact("Fleet's chart "+chart.Key(), "%s", chart.Ready)},
		Remedy:  "Repair the object that the message names.", WaitingHelps: true,
	}
	switch {
	case failed:
		s.Severity, s.Summary, s.WaitingHelps = finding.Blocker, "Fleet cannot apply the chart, which stops an upgrade", false
		s.Remedy = "Read the log of Deployment fleet-agent in cattle-fleet-local-system, and `helm history` of " + chart.Release + "."
	case mentions(chart.Ready.Message, "modified"):
		s.Summary, s.WaitingHelps = "an object of the chart was changed by hand, which stops an upgrade", false
		s.Remedy = "Undo the change that the message shows, or put it in the chart's values. No Helm Secret is at fault."
	}
	return s
}
