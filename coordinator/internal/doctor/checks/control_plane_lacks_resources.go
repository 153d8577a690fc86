package checks

import (
	"github.com/furrow-dev/furrow/coordinator/internal/doctor/survey"
	"github.com/furrow-dev/furrow/coordinator/internal/finding"
)

// ControlPlaneLacksResources is raised when a control plane's pods have no room, no quota or too little memory.
const ControlPlaneLacksResources finding.Code = "ControlPlaneLacksResources"

func controlPlaneLacksResources() Check {
	return Check{
		Code: ControlPlaneLacksResources, HoldOff: planeHoldOff, Uses: []string{stewardPlanes, kamajiPlanes, deployments, pods},
		Look: func(in Input) []Suspect { return gather(in.waitingPlanes(), in.starvedPlane) },
	}
}

func (in Input) starvedPlane(plane survey.ControlPlane) *Suspect {
	d, _ := byKey(in.Deployments, plane.Key())
	s := &Suspect{Subject: plane.Key(), Scope: plane.Key(), Facts: append([]Fact{planeFact(plane)}, in.workloadFacts(d)...)}
	if c := d.Status.Conditions.Get("ReplicaFailure"); c.Status == "True" && mentions(c.Message, "quota") {
		s.Facts = append(s.Facts, fact("Deployment "+d.Key(), "%s", c))
		s.Summary, s.Remedy = "a quota refuses the control plane's pods", "Raise the ResourceQuota of namespace "+plane.Namespace+"."
		return s
	}
	for _, pod := range in.PodsOf(d) {
		switch {
		case pod.Unschedulable:
			s.Summary, s.Since = "no node has room for the control plane's pods", pod.Since
			s.Remedy = "Add CPU or memory to the management cluster, or lower the control plane's requests."
			return s
		case pod.OutOfMemory:
			s.Summary, s.Remedy = "the control plane is killed for exceeding its memory limit", "Raise the limit in the control plane's resources."
			return s
		}
	}
	return nil
}
