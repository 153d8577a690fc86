package diagnosis

import (
	"fmt"
	"slices"

	"github.com/furrow-dev/furrow/coordinator/internal/addons"
	"github.com/furrow-dev/furrow/coordinator/internal/finding"
	"github.com/furrow-dev/furrow/coordinator/internal/situation"
)

// PoolConflict is raised when an address of the load balancer pool is in use by something else.
const PoolConflict finding.Code = "PoolConflict"

func poolConflict() Rule {
	return Rule{Code: PoolConflict, Check: func(in Input) []Suspicion {
		pool := in.Spec.Network.LoadBalancerPool
		f := finding.Finding{
			Severity: finding.Blocker, Subject: pool.String(),
			Remedy: "Take the address from that machine and keep the pool out of the DHCP range, " +
				"or set network.loadBalancerPool to free addresses and run `furrow up` again.",
		}
		if node, address, leased := in.leasedFrom(pool.Contains); leased {
			f.Summary = fmt.Sprintf("DHCP gave %s the address %s, which is in the load balancer pool", node.Name, address)
			f.Evidence = in.leaseEvidence(node, address)
			return []Suspicion{{Scope: node.Name, Finding: f}}
		}
		strangers := in.Strangers(in.PoolAddresses()...)
		if _, planned := in.Graph.Addon(addons.MetalLB); !planned || len(strangers) == 0 {
			return nil
		}
		assigned := in.poolAssignments()
		inUse := slices.IndexFunc(strangers, func(s situation.Stranger) bool { return assigned[s.Address] != "" })
		first := strangers[max(inUse, 0)]
		f.Summary = fmt.Sprintf("another machine, %s, answers for %s of the load balancer pool", first.MAC, first.Address)
		f.Evidence = strangerEvidence(strangers)
		switch {
		case inUse >= 0:
			f.Summary += ", which is the address of Service " + assigned[first.Address]
		case in.Record.Done(addons.Traefik):
			f.Severity = finding.Warning
			f.Summary += "; no Service is seen to have it, but MetalLB would hand it out"
		case !in.Record.Done(addons.MetalLB):
			f.Summary += "; MetalLB waits until it stops"
		}
		return []Suspicion{{Finding: f}}
	}}
}
