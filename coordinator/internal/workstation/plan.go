package workstation

import (
	"context"
	"fmt"
	"strings"

	"github.com/furrow-dev/furrow/coordinator/internal/engine"
	"github.com/furrow-dev/furrow/coordinator/internal/record"
	"github.com/furrow-dev/furrow/coordinator/internal/spec"
	"github.com/furrow-dev/furrow/coordinator/internal/statedir"
	"github.com/furrow-dev/furrow/coordinator/internal/status"
	"github.com/furrow-dev/furrow/coordinator/internal/steps"
	"github.com/furrow-dev/furrow/harvester"
)

// Plan is the cluster's state, with a live preflight, and what `up` would do to it.
type Plan struct {
	status.Report
	Changes []Change `json:"changes"`
}

// Change is one thing that `up` would do.
type Change struct {
	// Action is create, change, delete, install or start.
	Action string `json:"action"`
	// Kind is vm, setting, etcd, addon or coordinator.
	Kind   string `json:"kind"`
	Name   string `json:"name"`
	Detail string `json:"detail,omitempty"`
}

// MakePlan changes nothing, here or anywhere.
func MakePlan(ctx context.Context, root statedir.Root, wanted spec.Spec) (Plan, error) {
	p, err := prepare(ctx, root, wanted)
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
	return newPlan(state.Report, p.stored, state.Record)
}

// preflightAnswered is also true while the image is still importing, which is no reason to hold a plan up.
func preflightAnswered(state status.State) bool {
	preflight, check := state.Report.Steps[0], state.Snapshot.Preflight
	importing := len(preflight.Actions) == 1 && check != nil && check.Image.Found && !check.Image.Imported
	return preflight.State == steps.Done || importing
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
	for _, addon := range graph.Addons {
		if !next.Done(steps.AddonStep(addon.Name)) {
			plan.Changes = append(plan.Changes, Change{"install", "addon", addon.Name, addon.Chart.Version})
		}
	}
	if next.Owner == harvester.OwnerWorkstation {
		plan.Changes = append(plan.Changes, Change{"install", "coordinator", "furrow", "the cluster then manages itself"})
	}
	return plan, nil
}

func size(node spec.Node) string {
	disks := []string{fmt.Sprint(node.DiskGB)}
	for _, volume := range node.Volumes {
		disks = append(disks, fmt.Sprint(volume.SizeGB))
	}
	return fmt.Sprintf("%d CPU, %d MiB, %s GiB", node.CPU, node.MemoryMB, strings.Join(disks, " + "))
}
