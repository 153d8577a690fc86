package checks

import (
	"cmp"
	"slices"
	"time"

	"github.com/furrow-dev/furrow/coordinator/internal/finding"
)

// UpgradeStalled is raised when an upgrade makes no progress and no other check explains it.
const UpgradeStalled finding.Code = "UpgradeStalled"

func upgradeStalled() Check {
	return Check{
		Code: UpgradeStalled, HoldOff: time.Hour, Fallback: true, Uses: []string{upgrades, jobs},
		CausedBy: []finding.Code{
			HelmReleaseLocked, ManagedChartNotReady, ScratchClassMissing, ImporterOutOfMemory, DrainBlockedByVM,
			DrainWaitsForVolumes, DrainBlockedByBudget, UpgradeRepoUnavailable, HostNotBack,
		},
		Look: func(in Input) []Suspect {
			u, running := in.upgrade()
			if !running || len(in.hostsIn("Node-upgrade paused")) > 0 {
				return nil
			}
			s := Suspect{
				Subject: u.Key(), Summary: "the upgrade has recorded no progress, and no known cause fits", WaitingHelps: true,
				Remedy: "Read the logs of its jobs in harvester-system. Never restart an upgrade that has reached the hosts.",
			}
			progress := []time.Time{{}}
			for _, c := range u.Conditions {
				progress = append(progress, c.Since)
				if c.Status == "Unknown" && c.Type != "Completed" {
					s.Facts = append(s.Facts, fact("Upgrade "+u.Key(), "%s", c))
				}
			}
			for _, host := range u.Hosts {
				progress = append(progress, host.Since)
				s.Facts = append(s.Facts, in.hostFact(host))
			}
			s.Since = cmp.Or(slices.MaxFunc(progress, time.Time.Compare), u.CreatedAt)
			return []Suspect{s}
		},
	}
}
