package steps

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/furrow-dev/furrow/coordinator/internal/addons"
	"github.com/furrow-dev/furrow/coordinator/internal/record"
	"github.com/furrow-dev/furrow/coordinator/internal/spec"
)

// Refusal is a change that cannot be made to a cluster as it stands.
type Refusal struct {
	spec.Change
	// Why gives the reason, and the way round.
	Why string
}

// RefusedChanges is Accept's error.
type RefusedChanges []Refusal

func (r RefusedChanges) Error() string {
	lines := make([]string, len(r))
	for i, refusal := range r {
		lines[i] = fmt.Sprintf("%s: cannot go from %s to %s: %s", refusal.Key, cmp.Or(refusal.From, "unset"), cmp.Or(refusal.To, "unset"), refusal.Why)
	}
	return strings.Join(lines, "\n")
}

// Accept returns the record with next as its spec, and with the steps reopened that the change needs.
func Accept(r record.Record, next spec.Spec) (record.Record, error) {
	r = r.Migrated()
	changes := spec.Changes(r.Spec, next)
	if refused := refusals(r, next, changes); len(refused) > 0 {
		return r, refused
	}
	accepted := r.WithSpec(next)
	if err := reopenAddons(r, &accepted); err != nil {
		return r, err
	}
	changed := func(prefixes ...string) bool {
		return slices.ContainsFunc(changes, func(c spec.Change) bool { return under(c.Key, prefixes...) })
	}
	if r.Configuring {
		openRolls(r, &accepted, changed)
	}
	for _, node := range next.Nodes() {
		// A name that comes back starts afresh, and one that stays after all is not being removed.
		delete(accepted.Steps, Remove.Of(node.Name))
		if old, known := r.Nodes[node.Name]; !known || old.Removed {
			ReopenNode(&accepted, node.Name)
		}
	}
	// What the last preflight found may no longer hold for the VMs that are still to come.
	if changed("talos.version", "talos.schematic", "providerConfig.harvester.imageName") ||
		slices.ContainsFunc(next.Nodes(), func(n spec.Node) bool { return !accepted.Done(VM.Of(n.Name)) }) {
		delete(accepted.Steps, Preflight.Name())
	}
	return accepted, nil
}

func reopenAddons(old record.Record, accepted *record.Record) error {
	if accepted.Spec.Network.LoadBalancerPool != old.Spec.Network.LoadBalancerPool {
		delete(accepted.Steps, addons.MetalLB)
		delete(accepted.Steps, addons.Traefik)
	}
	changed, err := addons.Changed(old.AddonSpec(), accepted.AddonSpec(), old.Done)
	for _, name := range changed {
		delete(accepted.Steps, AddonStep(name))
	}
	return err
}

// openRolls enters the steps that take a change to the nodes that exist.
func openRolls(old record.Record, accepted *record.Record, changed func(...string) bool) {
	next := accepted.Spec
	talosChanged := changed("talos.version") || changed("talos.schematic") && next.Talos.Schematic != ""
	if talosChanged {
		accepted.Upgrade.Version = next.Talos.Version
	}
	if changed("talos.schematic") {
		accepted.Upgrade.Schematic = next.Talos.Schematic
	}
	if changed("kubernetes") {
		accepted.Steps[Manifests.Name()] = record.Step{}
	}
	before := nodesByName(old.Spec)
	for _, node := range next.Nodes() {
		was, existed := before[node.Name]
		for kind, needed := range map[Kind]bool{
			Upgrade:     talosChanged,
			Resize:      resized(was, node),
			APIServer:   changed("kubernetes") && node.Role == spec.ControlPlane,
			Reconfigure: changed(configKeys()...) || !maps.Equal(was.Labels, node.Labels),
		} {
			if existed && needed {
				accepted.Steps[kind.Of(node.Name)] = reopened(old.Steps[kind.Of(node.Name)])
			}
		}
	}
}

// reopened keeps the start of a step that is under way, by which the graph lets it go first.
func reopened(step record.Step) record.Step {
	if step.FinishedAt.IsZero() {
		return record.Step{StartedAt: step.StartedAt}
	}
	return record.Step{}
}

// configKeys are the keys that running nodes take in a new machine config.
func configKeys() []string {
	return []string{
		"kubernetes", "registries", "talos.timeServers", "talos.patches", "talos.discoveryService",
		"network.mtu", "network.dnsServers", "network.proxy", "network.caRoots",
	}
}

func resized(was, node spec.Node) bool {
	return was.CPU != node.CPU || was.MemoryMB != node.MemoryMB || was.DiskGB != node.DiskGB || !slices.Equal(was.Volumes, node.Volumes)
}

func nodesByName(s spec.Spec) map[string]spec.Node {
	nodes := map[string]spec.Node{}
	for _, node := range s.Nodes() {
		nodes[node.Name] = node
	}
	return nodes
}

// under reports whether key is one of the prefixes, or inside one.
func under(key string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool {
		rest, found := strings.CutPrefix(key, prefix)
		return found && (rest == "" || rest[0] == '.' || rest[0] == '[')
	})
}
