package engine

import (
	"cmp"
	"slices"
	"time"

	"github.com/furrow-dev/furrow/coordinator/internal/record"
	"github.com/furrow-dev/furrow/coordinator/internal/situation"
	"github.com/furrow-dev/furrow/coordinator/internal/snapshot"
	"github.com/furrow-dev/furrow/coordinator/internal/steps"
	"github.com/furrow-dev/furrow/harvester"
)

// settle adds to a record all that the Snapshot proves, and evaluates the steps until no more finish.
func settle(r record.Record, graph steps.Graph, observed snapshot.Snapshot, now time.Time) (*situation.Situation, []steps.Status) {
	s := situation.New(learn(situation.New(r, observed, now)), observed, now)
	for {
		statuses := graph.Evaluate(s)
		if !latch(&s.Record, statuses, now) {
			return s, statuses
		}
	}
}

// withOwner follows the Lease. Epochs only grow, so an old reading changes nothing.
func withOwner(r record.Record, observed snapshot.Snapshot) record.Record {
	for _, lease := range []*harvester.Lease{&observed.Harvester.Lease, observed.Local.RefusedBy} {
		if lease != nil && lease.ClusterUID == r.UID && lease.Epoch > r.Epoch {
			r.Owner, r.Epoch = lease.Owner, lease.Epoch
		}
	}
	return r
}

// learn returns a copy of the record with the facts that must outlast their observation.
func learn(s *situation.Situation) record.Record {
	r := s.Record.Clone()
	r.Bootstrap.Latched = r.Bootstrap.Latched || s.EtcdSeen()
	r.Images.Agent = cmp.Or(s.Local.AgentImage, r.Images.Agent)
	r.Images.Coordinator = cmp.Or(s.Local.CoordinatorImage, r.Images.Coordinator)
	r.Images.Pulled = r.Images.Pulled || !s.Local.PulledAt.IsZero()
	for _, node := range s.Nodes {
		kept := node.Record
		if node.Answers(snapshot.TalosMaintenance) || node.Answers(snapshot.TalosOurs) {
			kept.Address = node.Address
		}
		if node.Configured() && !kept.ConfiguredAddress.IsValid() {
			kept.ConfiguredAddress = kept.Address
		}
		r.Images.Pulled = r.Images.Pulled || node.Agent.Connected
		r.Nodes[node.Name] = kept
	}
	for name, kept := range r.Nodes {
		if vm := s.Harvester.VMs[name]; vm.Ours && vm.Incarnation == kept.Incarnation && kept.VMUID == "" {
			kept.VMUID = vm.UID
			r.Nodes[name] = kept
		}
	}
	for _, name := range r.Unapproved() {
		kept := r.Nodes[name]
		kept.RemovalApproved = slices.Contains(s.Local.ApprovedRemovals, kept.VMUID)
		r.Nodes[name] = kept
	}
	return r
}

// latch writes the steps' progress into the record, and reports whether that changed it.
func latch(r *record.Record, statuses []steps.Status, now time.Time) bool {
	now = now.UTC().Round(0)
	changed := false
	for _, status := range statuses {
		if status.State == steps.Pending {
			continue
		}
		step := record.Step{StartedAt: cmp.Or(status.StartedAt, now), FinishedAt: status.FinishedAt, Unchecked: status.Unchecked}
		if status.State == steps.Done {
			step.FinishedAt = cmp.Or(step.FinishedAt, now)
		}
		if step != r.Steps[status.Name] {
			r.Steps[status.Name], changed = step, true
		}
		if node := r.Nodes[status.Node]; status.Kind == steps.Remove && status.State == steps.Done {
			node.Removed = true
			r.Nodes[status.Node] = node
		}
		if slices.ContainsFunc(status.Actions, func(a steps.Action) bool { return a.Verb == steps.Configure }) {
			r.Configuring = true
		}
	}
	return changed
}
