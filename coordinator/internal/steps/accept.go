package steps

import (
	"fmt"
	"slices"
	"strings"

	"github.com/furrow-dev/furrow/coordinator/internal/addons"
	"github.com/furrow-dev/furrow/coordinator/internal/record"
	"github.com/furrow-dev/furrow/coordinator/internal/spec"
	"github.com/furrow-dev/furrow/harvester"
)

// RefusedChanges lists changes that cannot be made to a cluster as it stands.
type RefusedChanges []spec.Change

func (r RefusedChanges) Error() string {
	lines := make([]string, len(r))
	for i, change := range r {
		lines[i] = fmt.Sprintf("%s: cannot go from %s to %s %s", change.Key, orUnset(change.From), orUnset(change.To), why(change.Key))
	}
	return strings.Join(lines, "\n")
}

func why(key string) string {
	if key == "cluster.workers.replicas" {
		return "now: the first worker cannot be added nor the last removed, workers are removed only after the pivot, " +
			"and none is added while a removal is under way"
	}
	return "on a cluster that exists: change it back, or destroy the cluster first"
}

// Accept returns the record with next as its spec, and with the steps reopened that the change needs.
func Accept(r record.Record, next spec.Spec) (record.Record, error) {
	changes := spec.Changes(r.Spec, next)
	refused := slices.DeleteFunc(slices.Clone(changes), func(c spec.Change) bool { return changeable(r, next, c.Key) })
	if len(refused) > 0 {
		return r, RefusedChanges(refused)
	}
	accepted := r.WithSpec(next)
	for _, node := range next.Nodes() {
		// A name that comes back starts afresh, and one that stays after all is not being removed.
		delete(accepted.Steps, Remove.Of(node.Name))
		if r.Nodes[node.Name].Removed {
			for _, kind := range []Kind{VM, Config, Join, Storage} {
				delete(accepted.Steps, kind.Of(node.Name))
			}
		}
	}
	if next.Network.LoadBalancerPool != r.Spec.Network.LoadBalancerPool {
		delete(accepted.Steps, addons.MetalLB)
		delete(accepted.Steps, addons.Traefik)
	}
	// What the last preflight found may no longer hold for the VMs that are still to come.
	if slices.ContainsFunc(next.Nodes(), func(n spec.Node) bool { return !accepted.Done(VM.Of(n.Name)) }) {
		delete(accepted.Steps, Preflight.Name())
	}
	return accepted, nil
}

func changeable(r record.Record, next spec.Spec, key string) bool {
	under := func(prefixes ...string) bool {
		return slices.ContainsFunc(prefixes, func(p string) bool { return key == p || strings.HasPrefix(key, p+".") })
	}
	switch {
	case under("providerConfig.harvester.kubeconfigPath"):
		return true
	case under("cluster.workers.replicas"):
		// Having workers or not decides what the control planes are for.
		from, to := r.Spec.Cluster.Workers.Replicas, next.Cluster.Workers.Replicas
		if to < from {
			return to > 0 && r.Owner == harvester.OwnerCluster
		}
		return from > 0 && !slices.ContainsFunc(r.Leaving(), func(name string) bool { return r.Nodes[name].RemovalApproved })
	case under("provider", "providerConfig", "cluster", "talos.version"):
		return false
	case under("images.registry"):
		// The coordinator's own pods name their registry, and it does not redeploy itself.
		return r.Owner == harvester.OwnerWorkstation
	case under("network.loadBalancerPool"):
		return !r.Configuring || !next.Network.LoadBalancerPool.IsZero()
	case under("network", "talos", "kubernetes", "agent", "addons.cni", "addons.storage", "addons.loadBalancer"):
		return !r.Configuring
	}
	return true
}

func orUnset(value string) string {
	if value == "" {
		return "unset"
	}
	return value
}
