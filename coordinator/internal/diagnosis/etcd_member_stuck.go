package diagnosis

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/furrow-dev/furrow/coordinator/internal/finding"
	"github.com/furrow-dev/furrow/coordinator/internal/situation"
	"github.com/furrow-dev/furrow/coordinator/internal/snapshot"
	"github.com/furrow-dev/furrow/coordinator/internal/steps"
)

// EtcdMemberStuck is raised for a control plane that does not become a voting member.
const EtcdMemberStuck finding.Code = "EtcdMemberStuck"

// promotionWindow is how long Talos tries to make a new learner vote. Until then it is only catching up.
const promotionWindow = 10 * time.Minute

// firstHealthCheck is how long a new voter may still be shown as unhealthy.
const firstHealthCheck = 30 * time.Second

func etcdMemberStuck() Rule {
	causes := []finding.Code{NodeDown, NodeIsolated, NodeIdentityMismatch, AddressChanged, MTUMismatch, TimeNotSynced, EtcdSplit}
	// A new member's container takes seconds to start, and Talos checks its health 20 seconds apart.
	return Rule{Code: EtcdMemberStuck, HoldOff: time.Minute, CausedBy: causes, Check: func(in Input) []Suspicion {
		voters := slices.DeleteFunc(slices.Clone(in.ControlPlanes()), func(n situation.Node) bool {
			return len(etcdMembers(n)) == 0 || !n.Talos.Services["etcd"].Healthy
		})
		if len(voters) == 0 {
			return nil
		}
		var found []Suspicion
		for _, member := range etcdMembers(voters[0]) {
			if s := in.stuckMember(member, voters[0]); s != nil {
				found = append(found, *s)
			}
		}
		return found
	}}
}

// stuckMember judges a member that a healthy voter lists. etcd takes one learner at a time, so while one
// is stuck the nodes behind it complain, and are not to blame.
func (in Input) stuckMember(member snapshot.EtcdMember, voter situation.Node) *Suspicion {
	node, ours := in.memberNode(member)
	s := &Suspicion{Scope: node.Name, Finding: finding.Finding{
		Severity: finding.Blocker, Subject: node.Name, WaitingHelps: true,
		Evidence: []finding.Evidence{talosSays(voter, "etcd lists member %x at %s, with the name %q and learner=%t",
			member.ID, strings.Join(member.PeerURLs, " "), member.Hostname, member.Learner)},
		Remedy: fmt.Sprintf("Open TCP port 2380, both ways, between %s and the other control planes. If it is open, read `talosctl logs etcd` on it.", node.Name),
	}}
	etcd, join := node.Talos.Services["etcd"], in.Step(steps.Join.Of(node.Name))
	if etcd.State != "" {
		s.Evidence = append(s.Evidence, talosSays(node, "its etcd is %s: %s", etcd.State, etcd.LastEvent))
	}
	progressed, known := in.Progress[join.Name]
	switch {
	case member.Learner && !ours:
		s.Subject, s.WaitingHelps = fmt.Sprintf("member %x", member.ID), false
		s.Summary = "etcd has a learner that is no node of this cluster, and admits no other member meanwhile"
		s.Remedy = fmt.Sprintf("Remove it: `talosctl etcd remove-member %x`.", member.ID)
	case member.Learner && member.Hostname == "":
		// A member gets its name through the cluster, the first time that it reaches it.
		s.Summary = "its etcd was added as a learner but has never reached the voters on port 2380; no other control plane can join meanwhile"
		s.Evidence = append(s.Evidence, in.stillOpen("the peer port is blocked", "its etcd does not start"))
	case member.Learner && known && in.Age(progressed) >= promotionWindow:
		s.Summary, s.Certain, s.WaitingHelps = "its etcd is still a learner after the ten minutes in which Talos promotes one", true, false
		s.Evidence = append(s.Evidence, in.stillOpen("the peer port was blocked after it started", "its disk or network is too slow"))
		s.Remedy += " Then reset the node's EPHEMERAL volume, so that it joins afresh."
	case member.Learner || join.FinishedAt.IsZero() || in.Age(join.FinishedAt) < firstHealthCheck:
		return nil
	case node.Answers(snapshot.TalosOurs) && etcd.State == "Running" && !etcd.Healthy:
		s.Summary = "its etcd member has lost touch with the others, which still have a quorum"
	default:
		return nil
	}
	return s
}

// memberNode finds a member's node by its name or, before it has one, by its address.
func (in Input) memberNode(member snapshot.EtcdMember) (situation.Node, bool) {
	for _, node := range in.ControlPlanes() {
		if node.Name == member.Hostname || member.Hostname == "" && peersAt(member, node.Address) {
			return node, true
		}
	}
	return situation.Node{}, false
}

func peersAt(member snapshot.EtcdMember, address netip.Addr) bool {
	return slices.Contains(member.PeerURLs, "https://"+netip.AddrPortFrom(address, 2380).String())
}

func etcdMembers(node situation.Node) []snapshot.EtcdMember {
	if !node.Answers(snapshot.TalosOurs) {
		return nil
	}
	return node.Talos.Etcd.Members
}
