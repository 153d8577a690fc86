package engine

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/furrow-dev/furrow/coordinator/internal/record"
	"github.com/furrow-dev/furrow/coordinator/internal/situation"
	"github.com/furrow-dev/furrow/coordinator/internal/snapshot"
	"github.com/furrow-dev/furrow/coordinator/internal/steps"
	"github.com/furrow-dev/furrow/harvester"
)

// settle adds to a situation's record all that the Snapshot proves, and evaluates the steps until no more finish.
// It returns the graph too, which changes as nodes are replaced.
func settle(s *situation.Situation, graph steps.Graph) (*situation.Situation, steps.Graph, []steps.Status) {
	r, observed, now := s.Record, s.Snapshot, s.Now
	learned := learn(s)
	for {
		// Of the record, only the spec and the nodes go into a situation's joins.
		if s.Record = learned; !maps.Equal(r.Nodes, learned.Nodes) {
			s, graph = situation.New(learned, observed, now), graph.For(learned)
		}
		statuses := graph.Evaluate(s)
		for latch(&s.Record, statuses, now) {
			statuses = graph.Evaluate(s)
		}
		r = s.Record
		if learned = renew(r); maps.Equal(r.Nodes, learned.Nodes) {
			return s, graph, statuses
		}
	}
}

// renew gives each node whose old machine is gone its next incarnation.
func renew(r record.Record) record.Record {
	for name, node := range r.Nodes {
		if node.Replacing != "" && r.Done(steps.Replace.Of(name)) {
			r = r.Renewed(name)
			steps.ReopenNode(&r, name)
		}
	}
	return r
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
	r.Images.Committed = cmp.Or(s.Local.Committed, r.Images.Committed)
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
	r.Backup = steps.LearnBackup(s)
	learnVMs(s, &r)
	for _, name := range r.Unapproved() {
		kept := r.Nodes[name]
		kept.RemovalApproved = slices.Contains(s.Local.ApprovedRemovals, kept.VMUID)
		r.Nodes[name] = kept
	}
	if s.Local.Acting && s.Owns() {
		steps.Heal(s, &r)
	}
	return r
}

func learnVMs(s *situation.Situation, r *record.Record) {
	for name, kept := range r.Nodes {
		switch vm := s.Harvester.VMs[name]; {
		case !vm.Ours || kept.Removed || !s.Harvester.Synced:
		case vm.Incarnation > kept.Incarnation && !vm.Deleting:
			// The node was replaced after this copy of the record was made.
			r.Incarnate(name, vm.Incarnation)
			steps.ReopenNode(r, name)
		case vm.Incarnation == kept.Incarnation && (kept.VMUID == "" || !kept.RemovalApproved && kept.Replacing == ""):
			kept.VMUID, kept.Returning = vm.UID, false
			r.Nodes[name] = kept
		}
	}
}

// deadSince carries on, from the last pass, since when each dead node has been proven so.
func deadSince(s *situation.Situation) map[string]time.Time {
	var since map[string]time.Time
	for _, node := range s.Nodes {
		if node.Record.ConfiguredAddress.IsValid() && s.ProofOfDeath(node) != "" {
			if since == nil {
				since = map[string]time.Time{}
			}
			since[node.Name] = cmp.Or(s.DeadSince[node.Name], s.Now)
		}
	}
	return since
}

// latch writes the steps' progress into the record, and reports whether that changed it.
func latch(r *record.Record, statuses []steps.Status, now time.Time) bool {
	now = now.UTC().Round(0)
	changed := false
	for _, status := range statuses {
		if status.State == steps.Pending || status.Settled() {
			continue
		}
		step := record.Step{StartedAt: cmp.Or(status.StartedAt, now), FinishedAt: status.FinishedAt, Unchecked: status.Unchecked}
		if step.Restart = r.Steps[status.Name].Restart; status.Restarts != "" && status.Restarts != step.Restart.FromBoot {
			step.Restart = record.Restart{FromBoot: status.Restarts, At: now, Count: step.Restart.Count + 1}
		}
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
