package checks

import (
	"github.com/furrow-dev/furrow/coordinator/internal/finding"
	"github.com/furrow-dev/furrow/harvester/inspect"
)

// DrainWaitsForVolumes is raised when a host stays Pre-draining because a volume is short of replicas.
const DrainWaitsForVolumes finding.Code = "DrainWaitsForVolumes"

func drainWaitsForVolumes() Check {
	return Check{
		Code: DrainWaitsForVolumes, HoldOff: drainHoldOff, Needs: []string{nodes, replicas}, Uses: []string{upgrades, jobs, volumes},
		Look: func(in Input) []Suspect {
			var suspects []Suspect
			for _, host := range in.hostsIn("Pre-draining") {
				short := in.volumesWhere(func(v inspect.Volume) bool { return v.State == "attached" && in.impaired(v) })
				suspects = append(suspects, listed(short, "Longhorn", "attached and short of healthy replicas", Suspect{
					Subject: host.Name, Since: host.Since, Facts: []Fact{in.hostFact(host)}, WaitingHelps: true,
					Summary: "the drain waits until every attached volume is healthy",
					Remedy:  "If Longhorn is not rebuilding them, free disk space for their replicas, or stop the VMs that use them.",
				})...)
			}
			return suspects
		},
	}
}
