package checks

import (
	"github.com/furrow-dev/furrow/coordinator/internal/doctor/survey"
	"github.com/furrow-dev/furrow/coordinator/internal/finding"
)

// MachineNotJoined is raised when a Machine's VM runs but never becomes a Node.
const MachineNotJoined finding.Code = "MachineNotJoined"

func machineNotJoined() Check {
	return machineCheck(MachineNotJoined, "Provisioned", func(_ Input, m survey.Machine, s *Suspect) {
		s.Summary = "the Machine's VM runs but has not joined; from here a failed bootstrap looks the same as a blocked path to the API"
		s.Remedy = "On the node, read /var/log/cloud-init-output.log or `talosctl dmesg`, and check that it reaches the control plane's port 6443."
		s.addCondition("Machine "+m.Key(), m.Status.Conditions, "NodeHealthy")
		if m.Status.Conditions.Get("NodeReady", "NodeHealthy").Reason == "ConnectionDown" {
			s.Summary = "the management cluster cannot reach this cluster's API, so it cannot tell whether the node joined"
			s.Remedy = "Check the route from the management cluster to the control plane's endpoint."
		}
	})
}
