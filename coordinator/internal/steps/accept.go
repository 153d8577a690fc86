package steps

import (
	"fmt"
	"slices"
	"strings"

	"github.com/furrow-dev/furrow/coordinator/internal/addons"
	"github.com/furrow-dev/furrow/coordinator/internal/record"
	"github.com/furrow-dev/furrow/coordinator/internal/spec"
)

// RefusedChanges lists changes that cannot be made to a cluster as it stands.
type RefusedChanges []spec.Change

func (r RefusedChanges) Error() string {
	lines := make([]string, len(r))
	for i, change := range r {
		lines[i] = fmt.Sprintf("%s: cannot go from %s to %s on a cluster that exists: change it back, or destroy the cluster first",
			change.Key, orUnset(change.From), orUnset(change.To))
	}
	return strings.Join(lines, "\n")
}

// Accept returns the record with next as its spec, and with the steps reopened that the change needs.
func Accept(r record.Record, next spec.Spec) (record.Record, error) {
	changes := spec.Changes(r.Spec, next)
	refused := slices.DeleteFunc(slices.Clone(changes), func(c spec.Change) bool { return changeable(r, next, c.Key) })
	if len(refused) > 0 {
		return r, RefusedChanges(refused)
	}
	accepted := r.WithSpec(next)
	if next.Network.LoadBalancerPool != r.Spec.Network.LoadBalancerPool {
		delete(accepted.Steps, addons.MetalLB)
		delete(accepted.Steps, addons.Traefik)
	}
	// What the last preflight found may no longer hold for the VMs that are still to come.
	if slices.ContainsFunc(next.Nodes(), func(n spec.Node) bool { return !r.Done(VM.Of(n.Name)) }) {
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
		// The first worker would change what the control planes are for.
		workers := r.Spec.Cluster.Workers.Replicas
		return workers > 0 && next.Cluster.Workers.Replicas > workers
	case under("provider", "providerConfig", "cluster", "talos.version"):
		return false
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
