package diagnosis

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/furrow-dev/furrow/coordinator/internal/addons"
	"github.com/furrow-dev/furrow/coordinator/internal/finding"
	"github.com/furrow-dev/furrow/coordinator/internal/situation"
	"github.com/furrow-dev/furrow/coordinator/internal/steps"
)

// ServiceNotAnnounced is raised when the ingress has an address that nobody answers for. Other Services
// are left alone: MetalLB rightly stays silent for one without endpoints.
const ServiceNotAnnounced finding.Code = "ServiceNotAnnounced"

func serviceNotAnnounced() Rule {
	// MetalLB's speakers take some ten seconds to agree that one of them has gone.
	return Rule{
		Code: ServiceNotAnnounced, HoldOff: 30 * time.Second,
		CausedBy: []finding.Code{PoolConflict, PodsRefused, AddonUnhealthy, VIPUnclaimed, NodeDown, NodeIsolated, AddressChanged},
		Check: func(in Input) []Suspicion {
			address := in.Kubernetes.LoadBalancers[steps.IngressService].Address
			if _, announced := in.Announcer(address); announced || !in.works(addons.MetalLB) || !in.works(addons.Traefik) {
				return nil
			}
			f := finding.Finding{
				Severity: finding.Blocker, Subject: steps.IngressService,
				Summary: fmt.Sprintf("the Service has the address %s, but nobody answers for it", address),
				Remedy:  "Look at `kubectl -n metallb-system get l2advertisements,servicel2statuses`, and at the speakers' logs.",
			}
			// A node does not hear its own answer, so one agent's silence proves nothing.
			if f.Evidence = in.unanswered(address); len(f.Evidence) < 2 {
				return undialled(in, address, f)
			}
			if !everyNodeExcluded(in) {
				f.Summary += "; its pods and the speakers are ready, so a missing L2Advertisement, or one that selects no node or link, is still open"
				return []Suspicion{{Finding: f}}
			}
			f.Summary += ": every node is excluded from load balancers"
			f.Evidence = append(f.Evidence, in.fromKubernetes("all %d nodes have the label %s", len(in.Nodes), corev1.LabelNodeExcludeBalancers))
			f.Remedy = fmt.Sprintf("Take the label off the workers: `kubectl label node NODE %s-`.", corev1.LabelNodeExcludeBalancers)
			return []Suspicion{{Finding: f, Certain: true}}
		},
	}
}

// undialled goes by the coordinator's own connection, where no second node can ask by ARP.
func undialled(in Input, address netip.Addr, f finding.Finding) []Suspicion {
	dial := steps.Action{Verb: steps.Prove, Subject: addons.Traefik}.In(in.Situation)
	silent := strings.Contains(dial.Error, address.String()) && !strings.Contains(dial.Error, "refused")
	if !silent || !in.Step(addons.Traefik).Active() {
		return nil
	}
	f.Summary += "; no second agent can ask by ARP, so it is open whether MetalLB is silent or something on the way drops the connection"
	f.Evidence = []finding.Evidence{finding.Seen("coordinator", dial.EndedAt, "%s", dial.Error)}
	f.Remedy += " Check too that this machine may reach the pool on port 80."
	return []Suspicion{{Finding: f}}
}

// everyNodeExcluded is false without workers, as the speakers are then told to ignore the label.
func everyNodeExcluded(in Input) bool {
	hasWorkers := slices.ContainsFunc(in.Nodes, func(n situation.Node) bool { return n.Schedulable && !n.IsControlPlane() })
	return hasWorkers && !slices.ContainsFunc(in.Nodes, func(n situation.Node) bool {
		_, excluded := n.Kube.Labels[corev1.LabelNodeExcludeBalancers]
		return !excluded
	})
}
