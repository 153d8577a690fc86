package workstation

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/furrow-dev/furrow/coordinator/internal/addons"
	"github.com/furrow-dev/furrow/coordinator/internal/engine"
	"github.com/furrow-dev/furrow/coordinator/internal/record"
	"github.com/furrow-dev/furrow/coordinator/internal/spec"
	"github.com/furrow-dev/furrow/coordinator/internal/statedir"
	"github.com/furrow-dev/furrow/coordinator/internal/status"
	"github.com/furrow-dev/furrow/coordinator/internal/steps"
	"github.com/furrow-dev/furrow/coordinator/internal/version"
	"github.com/furrow-dev/furrow/harvester"
)

// Plan is the cluster's state, with a live preflight, and what `up` would do to it.
type Plan struct {
	status.Report
	Changes []Change `json:"changes"`
}

// Change is one thing that `up` would do.
type Change struct {
	// Action is create, change, upgrade, resize, replace, delete, install, leave or start.
	Action string `json:"action"`
	// Kind is image, vm, node, setting, etcd, apiserver, addon or coordinator.
	Kind   string `json:"kind"`
	Name   string `json:"name"`
	Detail string `json:"detail,omitempty"`
}

// MakePlan changes nothing, here or anywhere.
func MakePlan(ctx context.Context, root statedir.Root, file spec.File) (Plan, error) {
	wanted := file.Spec
	p, err := prepare(ctx, UpOptions{Root: root, Spec: wanted, Files: file.Contents})
	if err != nil {
		return Plan{}, err
	}
	if p.Record.Owner == harvester.OwnerCluster {
		var live status.State
		if err := p.watch(ctx, func(state status.State) bool { live = state; return false }); err != nil {
			return Plan{}, err
		}
		p.stored = live.Record
		if p.Record, err = steps.Accept(live.Record, wanted); err != nil {
			return Plan{}, InputError{err}
		}
		if p.Secrets, err = p.Secrets.WithFiles(ctx, wanted, file.Contents); err != nil {
			return Plan{}, InputError{err}
		}
		if p.Record.Done(steps.Preflight.Name()) {
			return newPlan(live.Report, p.stored, p.Record)
		}
	}

	if err := p.makeKeys(); err != nil {
		return Plan{}, err
	}
	state, err := p.look(ctx, engine.Rehearse, p.local, func(state status.State) bool {
		return preflightFailed(state) || preflightAnswered(state) && settled(state.Situation())
	})
	if err != nil {
		return Plan{}, err
	}
	plan, err := newPlan(state.Report, p.stored, state.Record)
	if check := state.Snapshot.Preflight; check != nil && check.Image.Importable && !check.Image.Found {
		plan.Changes = slices.Insert(plan.Changes, 0, Change{"create", "image", check.Image.Name, "imported from " + check.Image.URL})
	}
	return plan, err
}

// preflightAnswered is also true while the image is still importing, which is no reason to hold a plan up.
func preflightAnswered(state status.State) bool {
	preflight := state.Report.Steps[0]
	return preflight.State == steps.Done || steps.AwaitsOnlyImage(state.Situation(), preflight)
}

func newPlan(report status.Report, stored, next record.Record) (Plan, error) {
	plan := Plan{Report: report, Changes: []Change{}}
	for _, change := range spec.Changes(stored.Spec, next.Spec) {
		plan.Changes = append(plan.Changes, Change{"change", "setting", change.Key, fmt.Sprintf("%q to %q", change.From, change.To)})
	}
	for _, node := range next.Spec.Nodes() {
		if !next.Done(steps.VM.Of(node.Name)) {
			plan.Changes = append(plan.Changes, Change{"create", "vm", node.Name, size(node)})
		}
	}
	for _, name := range next.Leaving() {
		plan.Changes = append(plan.Changes, Change{"delete", "vm", name, "drained first; with its disks; needs --yes"})
	}
	if !next.Bootstrap.Latched {
		plan.Changes = append(plan.Changes, Change{"start", "etcd", next.Bootstrap.Node, "Kubernetes " + next.Spec.Kubernetes.Version})
	}
	graph, err := steps.NewGraph(next)
	if err != nil {
		return plan, err
	}
	for _, step := range graph.Steps {
		if step.Node != "" && !next.Done(step.Name()) {
			plan.Changes = append(plan.Changes, disturbance(next, step)...)
		}
	}
	plan.Changes = append(plan.Changes, addonChanges(graph, stored, next)...)
	if outdated(stored) {
		plan.Changes = append(plan.Changes, Change{"upgrade", "coordinator", "furrow", "and the agents, to " + version.String()})
	} else if next.Owner == harvester.OwnerWorkstation {
		plan.Changes = append(plan.Changes, Change{"install", "coordinator", "furrow", "the cluster then manages itself"})
	}
	return plan, nil
}

func addonChanges(graph steps.Graph, stored, next record.Record) (changes []Change) {
	for _, difference := range addons.Differences(stored.AddonSpec(), next.AddonSpec()) {
		changes = append(changes, Change{difference.Action, "addon", difference.Name, difference.Detail})
	}
	for _, addon := range graph.Addons {
		listed := slices.ContainsFunc(changes, func(c Change) bool { return c.Name == addon.Name })
		if !listed && !next.Done(steps.AddonStep(addon.Name)) {
			changes = append(changes, Change{"install", "addon", addon.Name, cmp.Or(addon.Chart.Version, addon.Origin())})
		}
	}
	return changes
}

// disturbance describes what a step does to a running node, if anything.
func disturbance(r record.Record, step steps.Step) []Change {
	var change Change
	switch step.Kind {
	case steps.Replace:
		change = Change{"replace", "vm", step.Node, "under way"}
	case steps.Upgrade:
		change = Change{"upgrade", "node", step.Node, "to Talos " + r.Upgrade.Version + "; drained and rebooted"}
	case steps.Resize:
		change = Change{"resize", "vm", step.Node, "drained and restarted"}
	case steps.APIServer:
		change = Change{"upgrade", "apiserver", step.Node, "to Kubernetes " + r.Spec.Kubernetes.Version}
	case steps.Reconfigure:
		change = Change{"change", "node", step.Node, "its config; drained and rebooted only if Talos needs it"}
	default:
		return nil
	}
	return []Change{change}
}

func size(node spec.Node) string {
	disks := []string{fmt.Sprint(node.DiskGB)}
	for _, volume := range node.Volumes {
		disks = append(disks, fmt.Sprint(volume.SizeGB))
	}
	return fmt.Sprintf("%d CPU, %d MiB, %s GiB", node.CPU, node.MemoryMB, strings.Join(disks, " + "))
}
