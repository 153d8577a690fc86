package situation

import (
	"net/netip"
	"slices"
	"time"

	"github.com/furrow-dev/furrow/coordinator/internal/record"
	"github.com/furrow-dev/furrow/coordinator/internal/snapshot"
	"github.com/furrow-dev/furrow/coordinator/internal/spec"
	"github.com/furrow-dev/furrow/harvester"
)

// Node is what every source says of one node.
type Node struct {
	spec.Node
	Record record.Node
	// VM is the VM of that name, ours or not, if HasVM.
	VM    harvester.VM
	HasVM bool
	// Address is where to look for the node. It is not proof that the node is there.
	Address netip.Addr
	// Talos is zero unless it was observed at Address.
	Talos        snapshot.Talos
	KubeletSince time.Time
	Agent        snapshot.Agent
	// ReconfiguredAt is when this process last changed its config without a reboot.
	ReconfiguredAt time.Time
	// Kube is its Kubernetes Node, if Registered.
	Kube       snapshot.KubeNode
	Registered bool
}

// IsControlPlane reports whether the node runs etcd and the API.
func (n Node) IsControlPlane() bool { return n.Role == spec.ControlPlane }

// Answers reports whether this very machine's Talos API answers in the given way.
func (n Node) Answers(access snapshot.TalosAccess) bool {
	return n.Talos.Access == access && n.Talos.Identity == snapshot.IdentityMatches
}

// Configured reports whether the node shows, now, that it has our config.
func (n Node) Configured() bool { return n.Answers(snapshot.TalosOurs) || n.Agent.Connected }

// Subnet is the node's address with its prefix length, once Talos or the agent has shown it.
func (n Node) Subnet() (netip.Prefix, bool) {
	if prefix, ok := n.Talos.Prefix(n.Address); ok && n.Talos.Identity == snapshot.IdentityMatches {
		return prefix, true
	}
	return n.Agent.Report.Prefix(n.Address)
}

// Described reports whether the node has shown what its config is made from. A reboot makes that unknown again.
func (n Node) Described() bool {
	_, known := n.Subnet()
	return known && n.Talos.SystemDisk != ""
}

func (s *Situation) join(wanted spec.Node) Node {
	observed := s.Snapshot.Nodes[wanted.Name]
	node := Node{Node: wanted, Record: s.Record.Nodes[wanted.Name]}
	if observed.Incarnation != 0 && observed.Incarnation != node.Record.Incarnation {
		observed = snapshot.Node{}
	}
	node.Agent, node.ReconfiguredAt = observed.Agent, observed.ReconfiguredAt
	node.VM, node.HasVM = s.Harvester.VMs[wanted.Name]
	node.Kube, node.Registered = s.Kubernetes.Nodes[wanted.Name]
	node.Address = s.chooseAddress(node)
	if observed.Talos.Address == node.Address {
		node.Talos, node.KubeletSince = observed.Talos, observed.KubeletSince
	}
	return node
}

// chooseAddress keeps the proven address until Harvester lists others in its place. Harvester's list
// lags, and holds whatever is on the link: the VIP often comes first.
func (s *Situation) chooseAddress(node Node) netip.Addr {
	proven := node.Record.Address
	if !node.VM.Ours || node.VM.Incarnation != 0 && node.VM.Incarnation != node.Record.Incarnation {
		return proven
	}
	if static := node.Node.Address; static.IsValid() && !node.VM.RunningSince.IsZero() {
		return static.Addr()
	}
	network := s.Spec.Network
	candidates := slices.DeleteFunc(slices.Clone(node.VM.Addresses), func(a netip.Addr) bool {
		return !a.Is4() || !a.IsGlobalUnicast() || a == network.VIP || network.LoadBalancerPool.Contains(a) ||
			network.PodCIDR.Contains(a) || network.ServiceCIDR.Contains(a)
	})
	if len(candidates) == 0 || slices.Contains(candidates, proven) {
		return proven
	}
	if i := slices.IndexFunc(candidates, s.Harvester.Network.CIDR.Contains); i >= 0 {
		return candidates[i]
	}
	return candidates[0]
}
