package checks

import (
	"time"

	"github.com/furrow-dev/furrow/coordinator/internal/doctor/survey"
	"github.com/furrow-dev/furrow/coordinator/internal/finding"
)

// ControlPlaneNoAddress is raised when a control plane's LoadBalancer Service has no address for workers to join.
const ControlPlaneNoAddress finding.Code = "ControlPlaneNoAddress"

func controlPlaneNoAddress() Check {
	return Check{
		Code: ControlPlaneNoAddress, HoldOff: time.Minute, Uses: []string{stewardPlanes, kamajiPlanes, services},
		Look: func(in Input) []Suspect {
			return gather(in.ControlPlanes, func(plane survey.ControlPlane) *Suspect {
				service, _ := byKey(in.Services, plane.Key())
				if service.Spec.Type != "LoadBalancer" || len(service.Status.LoadBalancer.Ingress) > 0 || plane.Deleting() {
					return nil
				}
				s := &Suspect{
					Subject: plane.Key(), Scope: plane.Key(), Since: service.CreatedAt,
					Summary: "the control plane has no load balancer address, so no worker can reach it",
					Facts:   []Fact{planeFact(plane), fact("Service "+service.Key(), "it is a LoadBalancer with no address")},
					Remedy:  "Give the management cluster's load balancer a pool with a free address.",
				}
				full := len(in.AddressPools) > 0
				for _, pool := range in.AddressPools {
					full = full && pool.Status.AssignedIPv4 > 0 && pool.Status.AvailableIPv4 == 0
					s.Facts = append(s.Facts, fact("IPAddressPool "+pool.Key(), "%d addresses are assigned and %d are free", pool.Status.AssignedIPv4, pool.Status.AvailableIPv4))
				}
				if full {
					s.Since = time.Time{}
				}
				return s
			})
		},
	}
}
