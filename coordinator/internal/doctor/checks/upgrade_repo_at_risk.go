package checks

import (
	"github.com/furrow-dev/furrow/coordinator/internal/finding"
	"github.com/furrow-dev/furrow/harvester/inspect"
)

// UpgradeRepoAtRisk is raised when the upgrade's image has, or will get, one replica, which a drain would strand.
const UpgradeRepoAtRisk finding.Code = "UpgradeRepoAtRisk"

func upgradeRepoAtRisk() Check {
	return Check{
		Code: UpgradeRepoAtRisk, Fixable: true, CausedBy: []finding.Code{UpgradeRepoUnavailable},
		Uses: []string{upgrades, nodes, volumes, longhornSettings},
		Look: func(in Input) []Suspect {
			_, running := in.upgrade()
			volume, found := in.repoVolume()
			switch {
			case in.storageHosts() < 2:
			case found && volume.WantedReplicas == 1:
				plan := raiseReplicas(volume)
				return []Suspect{{
					Severity: finding.Warning, Subject: volumeName(volume), Plan: plan,
					Summary: "the upgrade repository has one replica, so draining its host will stall the upgrade",
					Facts:   []Fact{fact("Volume "+volume.Name, "spec.numberOfReplicas is 1")},
					Remedy:  plan.remedy(UpgradeRepoAtRisk, "give it two", "Bring back the host that has its replica."),
				}}
			case !running && in.Harvester.DefaultReplicas == 1 && in.importsUpgradeWithCDI():
				return []Suspect{{
					Severity: in.refusesUpgrade(), Subject: "default-replica-count", Plan: refuse("the setting was chosen by hand"),
					Summary: "an upgrade's repository would get one replica, and be lost when its host is drained",
					Facts:   []Fact{fact("Longhorn's settings", "default-replica-count is 1")},
					Remedy:  "Raise Longhorn's default-replica-count to 2 or more before upgrading.",
				}}
			}
			return nil
		},
	}
}

func raiseReplicas(volume inspect.Volume) Plan {
	if volume.State != "attached" || volume.Robustness == "faulted" {
		return refuse("Longhorn cannot build a replica while the volume is %s and %s", volume.State, volume.Robustness)
	}
	return Plan{Changes: []Change{{
		Resource: volumes, Object: volume.Object, Spec: `{"numberOfReplicas":2}`, Expect: "two hosts have a healthy replica",
		Done: func(in Input) bool {
			now, _ := byKey(in.Harvester.Volumes, volume.Key())
			return len(healthyHosts(now)) >= 2
		},
	}}}
}
