package checks

import (
	"github.com/furrow-dev/furrow/coordinator/internal/doctor/survey"
	"github.com/furrow-dev/furrow/coordinator/internal/finding"
)

// BootstrapDataMissing is raised when a Machine never gets the data that its VM would boot with.
const BootstrapDataMissing finding.Code = "BootstrapDataMissing"

func bootstrapDataMissing() Check {
	return machineCheck(BootstrapDataMissing, "Pending", func(in Input, m survey.Machine, s *Suspect) {
		s.Summary = "the Machine has no bootstrap data, so no VM is made for it"
		s.Remedy = "Describe its bootstrap config, and read the bootstrap provider's log. A worker's data waits for the control plane."
		s.addCondition("Machine "+m.Key(), m.Status.Conditions, "BootstrapConfigReady", "BootstrapReady")
		cluster, _ := byKey(in.Clusters, m.ClusterKey())
		s.addCondition("Cluster "+cluster.Key(), cluster.Status.Conditions, "ControlPlaneInitialized")
	})
}
