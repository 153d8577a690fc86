package diagnosis

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"time"

	"github.com/furrow-dev/furrow/coordinator/internal/addons"
	"github.com/furrow-dev/furrow/coordinator/internal/finding"
	"github.com/furrow-dev/furrow/coordinator/internal/steps"
)

// PoolExhausted is raised when a Service finds no address left in the pool. Only the ingress makes it
// a blocker.
const PoolExhausted finding.Code = "PoolExhausted"

func poolExhausted() Rule {
	// Another pool, which is not Furrow's, may still serve the Service.
	return Rule{Code: PoolExhausted, HoldOff: 5 * time.Second, Check: func(in Input) []Suspicion {
		pool, assigned := in.Spec.Network.LoadBalancerPool, in.poolAssignments()
		if !in.Kubernetes.Answering || !in.Record.Done(addons.MetalLB) || len(pool.First(len(assigned)+1)) > len(assigned) {
			return nil
		}
		services := in.Kubernetes.LoadBalancers
		waiting := slices.DeleteFunc(slices.Sorted(maps.Keys(services)), func(key string) bool { return services[key].Address.IsValid() })
		if len(waiting) == 0 {
			return nil
		}
		severity, first := finding.Warning, waiting[0]
		if slices.Contains(waiting, steps.IngressService) {
			severity, first = finding.Blocker, steps.IngressService
		}
		var evidence []finding.Evidence
		for _, address := range pool.First(len(assigned)) {
			evidence = append(evidence, in.fromKubernetes("%s is assigned to Service %s", address, assigned[address]))
		}
		return []Suspicion{{Finding: finding.Finding{
			Severity: severity, Subject: pool.String(), Evidence: firstFew(evidence),
			Summary: fmt.Sprintf("Service %s gets no address: every one in the load balancer pool is assigned", first),
			Remedy:  "Delete a Service of type LoadBalancer, or widen network.loadBalancerPool and run `furrow up` again.",
		}}}
	}}
}

// poolAssignments maps each assigned address of the pool to a Service that has it.
func (in Input) poolAssignments() map[netip.Addr]string {
	assigned := map[netip.Addr]string{}
	for _, key := range slices.Sorted(maps.Keys(in.Kubernetes.LoadBalancers)) {
		if address := in.Kubernetes.LoadBalancers[key].Address; address.IsValid() && in.Spec.Network.LoadBalancerPool.Contains(address) {
			assigned[address] = key
		}
	}
	return assigned
}
