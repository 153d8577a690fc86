package checks

import (
	"github.com/furrow-dev/furrow/coordinator/internal/doctor/survey"
	"github.com/furrow-dev/furrow/coordinator/internal/finding"
)

// MachineNotProvisioned is raised when a Machine's VM does not come up.
const MachineNotProvisioned finding.Code = "MachineNotProvisioned"

func machineNotProvisioned() Check {
	return machineCheck(MachineNotProvisioned, "Provisioning", func(in Input, m survey.Machine, s *Suspect) {
		s.Summary = "the Machine's VM has not come up, or has not reported an address"
		s.Remedy = "Remove the cause that the conditions name. On Harvester, run `furrow doctor` with its kubeconfig to see the VM's side."
		s.addCondition("Machine "+m.Key(), m.Status.Conditions, "InfrastructureReady")
		if infra, ok := byKey(in.InfraMachines, m.Namespace+"/"+m.Spec.InfrastructureRef.Name); ok {
			s.addCondition("KubevirtMachine "+infra.Key(), infra.Status.Conditions, "VMProvisioned")
		}
	})
}
