package steps

import (
	"github.com/furrow-dev/furrow/coordinator/internal/situation"
	"github.com/furrow-dev/furrow/coordinator/internal/snapshot"
	"github.com/furrow-dev/furrow/coordinator/internal/spec"
)

// configStep sends a node its machine config, and with it the cluster's secrets.
func configStep(wanted spec.Node) Step {
	return Step{Kind: Config, Node: wanted.Name, After: []string{VM.Of(wanted.Name)}, Decide: func(s *situation.Situation) Verdict {
		node := s.Node(wanted.Name)
		switch {
		case node.Configured():
			return done()
		case !node.Address.IsValid() && !node.VM.GuestAgent:
			return wait("the guest agent to report an address")
		case !node.Address.IsValid():
			return wait("an IPv4 address")
		case node.Answers(snapshot.TalosMaintenance):
			return sendConfig(s, node)
		case node.Talos.Identity == snapshot.IdentityMismatch || node.Talos.Access == snapshot.TalosForeign:
			return wait("our own machine to answer at %s", node.Address)
		case Action{Configure, node.Name}.In(s).Succeeded && node.IsControlPlane():
			return wait("the node to present our CA")
		case Action{Configure, node.Name}.In(s).Succeeded:
			return wait("the node to present our CA, or its agent to report")
		}
		return wait("the Talos API at %s", node.Address)
	}}
}

func sendConfig(s *situation.Situation, node situation.Node) Verdict {
	subnet, _ := node.Subnet()
	_, mirrorsKnown := s.Mirrors(node)
	switch vip := s.Spec.Network.VIP; {
	case !node.Described():
		return wait("Talos to list its links and disks")
	case vip.IsValid() && !subnet.Contains(vip):
		return wait("a VIP on the node's network")
	case !s.Record.Endpoint().IsValid():
		return wait("the address of %s, which is the cluster's endpoint", s.Record.Bootstrap.Node)
	case s.Record.Images.Agent == "" || !mirrorsKnown:
		return wait("the agent's image")
	}
	return wait("the node to take its config").doing(Configure, node.Name)
}
