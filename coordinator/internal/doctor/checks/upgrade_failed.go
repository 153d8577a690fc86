package checks

import (
	"github.com/furrow-dev/furrow/coordinator/internal/finding"
	"github.com/furrow-dev/furrow/harvester/inspect"
)

// UpgradeFailed is raised when the latest upgrade ended in failure.
const UpgradeFailed finding.Code = "UpgradeFailed"

func upgradeFailed() Check {
	return Check{Code: UpgradeFailed, Uses: []string{upgrades}, Look: func(in Input) []Suspect {
		return gather(in.Harvester.Upgrades, func(u inspect.Upgrade) *Suspect {
			if !u.Latest || !u.Failed {
				return nil
			}
			s := &Suspect{
				Severity: finding.Warning, Subject: u.Key(), Summary: "the upgrade to " + u.Version + " failed before it reached any host",
				Remedy: "Remove the cause that its conditions name, and start a new upgrade.",
			}
			for _, c := range u.Conditions {
				if c.Status == "False" && c.Reason != "Disabled" {
					s.Facts = append(s.Facts, fact("Upgrade "+u.Key(), "%s", c))
				}
			}
			if u.Conditions.Get("NodesUpgraded").Status != "" {
				s.Severity, s.Summary = finding.Blocker, "the upgrade to "+u.Version+" failed while hosts were being upgraded"
				s.Remedy = "Do not restart it: the hosts may run different versions. Read the failed host's job log, and take a support bundle."
			}
			for _, host := range u.Hosts {
				if host.State == "Failed" {
					s.Facts = append(s.Facts, fact("Upgrade "+u.Key(), "host %s failed: %s", host.Name, host.Message))
				}
			}
			return s
		})
	}}
}
