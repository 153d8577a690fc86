package checks

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/furrow-dev/furrow/coordinator/internal/doctor/survey"
	"github.com/furrow-dev/furrow/coordinator/internal/finding"
	"github.com/furrow-dev/furrow/harvester/inspect"
)

// HelmReleaseLocked is raised when a release's newest revision is pending, so that Helm refuses all work on it.
const HelmReleaseLocked finding.Code = "HelmReleaseLocked"

// helmPatience is how long Helm may take over one operation. No flag shortens it for the fix.
const helmPatience = 15 * time.Minute

func helmReleaseLocked() Check {
	return Check{
		Code: HelmReleaseLocked, HoldOff: helmPatience, Fixable: true, Uses: []string{secrets, managedCharts, bundles},
		Look: func(in Input) []Suspect {
			return gather(slices.Sorted(maps.Keys(in.Releases)), in.lockedRelease)
		},
	}
}

func (in Input) lockedRelease(release string) *Suspect {
	revisions := in.Releases[release]
	newest := revisions[len(revisions)-1]
	if !strings.HasPrefix(newest.Status, "pending-") {
		return nil
	}
	history := make([]string, len(revisions))
	for i, revision := range revisions {
		history[i] = fmt.Sprintf("%d %s", revision.Number, revision.Status)
	}
	s := &Suspect{
		Subject: release, Scope: release, Since: newest.Written, Plan: in.unlockRelease(release, revisions),
		Summary: fmt.Sprintf("revision %d is %s, so Helm refuses any other operation on the release", newest.Number, newest.Status),
		Facts:   []Fact{fact("Helm's Secrets", "revisions: %s", strings.Join(history, ", "))},
	}
	if chart, ok := in.chartOf(release); ok && chart.Ready.Status == "False" {
		s.Facts = append(s.Facts, fact("Fleet's chart "+chart.Key(), "%s", chart.Ready))
		if mentions(chart.Ready.Message, "release has no", "another operation") {
			s.Since = time.Time{}
		}
	}
	s.Remedy = s.Plan.remedy(HelmReleaseLocked, "save and delete the pending revision",
		"Let a running operation finish. Otherwise use `helm rollback`, as the runbook describes.")
	return s
}

func (in Input) chartOf(release string) (inspect.Chart, bool) {
	for _, chart := range slices.Concat(in.Harvester.Charts, in.Harvester.Bundles) {
		if chart.Release == release {
			return chart, true
		}
	}
	return inspect.Chart{}, false
}

func (in Input) unlockRelease(release string, revisions []survey.Revision) Plan {
	newest := revisions[len(revisions)-1]
	switch age := in.At.Sub(newest.Written); {
	case !in.Knows(upgrades):
		return refuse("it is unknown whether an upgrade is running (%s)", in.unread(upgrades))
	case !slices.ContainsFunc(revisions, func(r survey.Revision) bool { return r.Status == "deployed" }):
		return refuse("no deployed revision would remain")
	case in.upgradingServices():
		return refuse("system services are being upgraded, so Helm may still be working")
	case age < helmPatience:
		return refuse("the revision was written less than %d minutes ago, so Helm may still be working", helmPatience/time.Minute)
	}
	return Plan{Changes: []Change{{
		Resource: secrets, Object: newest.Secret, Expect: "the release is deployed and its chart is ready",
		Done: func(in Input) bool {
			left := in.Releases[release]
			chart, managed := in.chartOf(release)
			return len(left) > 0 && left[len(left)-1].Status == "deployed" &&
				in.Knows(managedCharts) && (!managed || chart.Ready.Status == "True")
		},
	}}}
}
