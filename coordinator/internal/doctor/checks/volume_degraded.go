package checks

import (
	"github.com/furrow-dev/furrow/coordinator/internal/finding"
)

// VolumeDegraded is raised when volumes are short of replicas before an upgrade.
const VolumeDegraded finding.Code = "VolumeDegraded"

func volumeDegraded() Check {
	return beforeUpgrade(Check{Code: VolumeDegraded, Needs: []string{nodes, replicas}, Uses: []string{volumes}, Look: func(in Input) []Suspect {
		return listed(in.volumesWhere(in.impaired), "Longhorn", "degraded or faulted", Suspect{
			Subject: "longhorn", Summary: "volumes are short of healthy replicas, so no host can be drained safely", WaitingHelps: true,
			Remedy: "Let Longhorn rebuild them. If it does not, free disk space, or lower their replica count to the number of hosts.",
		})
	}})
}
