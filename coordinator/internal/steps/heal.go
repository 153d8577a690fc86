package steps

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/furrow-dev/furrow/coordinator/internal/record"
	"github.com/furrow-dev/furrow/coordinator/internal/situation"
	"github.com/furrow-dev/furrow/coordinator/internal/spec"
)

// ReopenNode forgets a node's steps, for a new machine of that name.
func ReopenNode(r *record.Record, name string) {
	for _, kind := range []Kind{VM, Config, Join, Storage, Remove, Replace, Upgrade, Resize, APIServer, Reconfigure} {
		delete(r.Steps, kind.Of(name))
	}
	// It boots from the image, which may be older than the cluster.
	if r.Upgrade.Version != "" {
		r.Steps[Upgrade.Of(name)] = record.Step{}
	}
}

// Irreplaceable says why the node cannot be replaced, and what to do instead. It is nil if it can.
func Irreplaceable(r record.Record, name string) error {
	switch {
	case !r.Done(Etcd.Name()):
		return errors.New("the cluster has no Kubernetes API yet: finish `furrow up` first, or destroy the cluster")
	case !r.IsControlPlane(name):
		return nil
	case r.Spec.Cluster.ControlPlane.Replicas == 1:
		return errors.New("it is the only control plane, and etcd would go with it: raise cluster.controlPlane.replicas to 3 first " +
			"or, if it is dead, use `furrow restore`")
	case !r.Spec.Network.VIP.IsValid() && name == r.Bootstrap.Node:
		return errors.New("with no network.vip its address is the cluster's endpoint, which a new machine would not have: use `furrow restore`")
	}
	return nil
}

// Heal writes into r which nodes are to be replaced, or to get their VM back. Only the owner calls it.
func Heal(s *situation.Situation, r *record.Record) {
	if !s.Harvester.Synced || r.Destroying {
		return
	}
	for _, node := range s.Nodes {
		kept := r.Nodes[node.Name]
		if kept.Replacing != "" || kept.VMUID == "" && !kept.Returning || Irreplaceable(*r, node.Name) != nil {
			continue
		}
		vanished, staying := !node.HasVM && !node.IsControlPlane(), 0
		if vanished {
			staying, _ = s.Disks(node.Name)
		}
		switch {
		case kept.VMUID != "" && slices.Contains(s.Local.ApprovedReplacements, kept.VMUID):
			kept.Replacing = record.Requested
		case vanished && staying <= len(node.Volumes):
			// The news of the disks' deletion can come after that of the VM's, so this holds for one that is returning too.
			kept.Replacing = record.Vanished
		case vanished && !kept.Returning:
			// Its disks are all there, so the same machine can come back, with its data.
			kept.VMUID, kept.Returning = "", true
			delete(r.Steps, VM.Of(node.Name))
			delete(r.Steps, Config.Of(node.Name))
			delete(r.Steps, Join.Of(node.Name))
		case Overdue(s, node) && HealingObstacle(s, *r, node) == "":
			kept.Replacing = record.Dead
		}
		r.Nodes[node.Name] = kept
	}
}

// Overdue reports whether the spec asks for healing, and the node has been proven dead for long enough.
func Overdue(s *situation.Situation, node situation.Node) bool {
	since, dead := s.DeadSince[node.Name]
	healing := s.Spec.Healing
	return healing.ReplaceUnhealthy && dead && s.Age(since) >= cmp.Or(time.Duration(healing.After), spec.DefaultHealingAfter) &&
		s.ProofOfDeath(node) != ""
}

// HealingObstacle says why a dead node is not replaced without an operator, or is empty.
func HealingObstacle(s *situation.Situation, r record.Record, node situation.Node) string {
	healthy := 0
	for _, other := range s.Nodes {
		switch {
		case r.Nodes[other.Name].Replacing != "" || !r.Done(Join.Of(other.Name)):
			return other.Name + " is being replaced, or has not joined"
		case s.Healthy(other):
			healthy++
		case other.IsControlPlane() && other.Name != node.Name:
			return "control plane " + other.Name + " is not healthy either"
		}
	}
	// Many deaths at once have a common cause, which new machines would not mend.
	if healthy*2 < len(s.Nodes) {
		return "most nodes are not healthy"
	}
	if step, restarted := Restarting(r, node.Name); restarted {
		return "it has not come back from step " + step + ", and a new machine might not either"
	}
	return ""
}

// Restarting names the unfinished step that has restarted the node.
func Restarting(r record.Record, node string) (step string, found bool) {
	for _, kind := range []Kind{Upgrade, Resize, Reconfigure} {
		if history := r.Steps[kind.Of(node)]; history.Restart.Count > 0 && history.FinishedAt.IsZero() {
			return kind.Of(node), true
		}
	}
	return "", false
}

// ReopenPivot makes the workstation hand the cluster over anew.
func ReopenPivot(r *record.Record) {
	delete(r.Steps, Pivot.Name())
	delete(r.Steps, Mirrors.Name())
}
