package situation

import (
	"slices"

	"github.com/furrow-dev/furrow/coordinator/internal/snapshot"
)

// EtcdSeen reports whether anything shows that etcd has been bootstrapped.
func (s *Situation) EtcdSeen() bool {
	return s.Kubernetes.Answering || slices.ContainsFunc(s.ControlPlanes(), func(n Node) bool {
		return n.Answers(snapshot.TalosOurs) && (n.Talos.Etcd.HasData || len(n.Talos.Etcd.Members) > 0)
	})
}

// EtcdMember returns the node's member as the first control plane with a member list sees it. A
// node's view of itself comes last, since a node that started a cluster of its own votes in that one.
func (s *Situation) EtcdMember(name string) (snapshot.EtcdMember, bool) {
	members := s.Node(name).Talos.Etcd.Members
	for _, other := range s.ControlPlanes() {
		if other.Name != name && other.Answers(snapshot.TalosOurs) && len(other.Talos.Etcd.Members) > 0 {
			members = other.Talos.Etcd.Members
			break
		}
	}
	i := slices.IndexFunc(members, func(m snapshot.EtcdMember) bool { return m.Hostname == name })
	if i < 0 {
		return snapshot.EtcdMember{}, false
	}
	return members[i], true
}

// Votes reports whether the node's own etcd member says that it votes, and in the others' cluster.
// Their lists alone would not do: an old one still names the node's former incarnation.
func (s *Situation) Votes(n Node) bool {
	own := n.Talos.Etcd.Members
	if !slices.ContainsFunc(own, func(m snapshot.EtcdMember) bool { return m.Hostname == n.Name && !m.Learner }) {
		return false
	}
	alone := true
	for _, other := range s.ControlPlanes() {
		if other.Name == n.Name || !other.Answers(snapshot.TalosOurs) || len(other.Talos.Etcd.Members) == 0 {
			continue
		}
		if alone = false; ShareMember(own, other.Talos.Etcd.Members) {
			return true
		}
	}
	return alone
}

// ShareMember reports whether two member lists, whatever their ages, are those of one cluster.
func ShareMember(a, b []snapshot.EtcdMember) bool {
	return slices.ContainsFunc(a, func(m snapshot.EtcdMember) bool {
		return slices.ContainsFunc(b, func(o snapshot.EtcdMember) bool { return o.ID == m.ID })
	})
}
