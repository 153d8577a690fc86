package situation

import (
	"net/netip"
	"slices"

	"github.com/furrow-dev/furrow/coordinator/internal/record"
	"github.com/furrow-dev/furrow/coordinator/internal/snapshot"
	"github.com/furrow-dev/furrow/harvester"
)

// The ports of the in-cluster coordinator, on every control plane's own address.
const (
	// ClusterMetricsPort serves metrics, health and the status page.
	ClusterMetricsPort = 9471
	// ClusterRegistryPort serves Furrow's images, over TLS.
	ClusterRegistryPort = 9472
	// ClusterStatePort serves the state to a workstation, over mutual TLS.
	ClusterStatePort = 9473
)

// Unreached lists what the observing process needs in order to own the cluster, and cannot reach.
func (s *Situation) Unreached() []snapshot.Unreached {
	var list []snapshot.Unreached
	if !s.Harvester.Synced {
		missing := snapshot.Unreached{What: "Harvester", Reason: "no answer yet"}
		if failure := s.Harvester.Failure; failure != nil {
			missing = snapshot.Unreached{What: "Harvester at " + failure.Server, Reason: failure.Message}
		}
		list = append(list, missing)
	}
	if !s.Kubernetes.Answering {
		list = append(list, snapshot.Unreached{What: "the Kubernetes API", Reason: s.Kubernetes.Error})
	}
	for _, node := range s.Nodes {
		if !node.Answers(snapshot.TalosOurs) {
			list = append(list, snapshot.Unreached{What: "the Talos API of " + node.Name, Node: node.Name, Reason: node.Talos.Error})
		}
		if !node.Agent.Connected {
			list = append(list, snapshot.Unreached{What: "the agent of " + node.Name, Node: node.Name, Reason: node.Agent.Error})
		}
	}
	return list
}

// Mirrors lists, best first, where a node should pull Furrow's images from: the workstation while it
// owns the cluster, then the control planes. It is empty when the images are in a registry, and ok is
// false while the answer is not known.
func (s *Situation) Mirrors(n Node) (endpoints []string, ok bool) {
	switch {
	case s.Spec.Images.Registry != "":
		return nil, true
	case s.Record.Owner == harvester.OwnerWorkstation:
		return []string{"https://" + s.Local.Registry.String()}, s.Local.Registry.IsValid()
	}
	if !n.IsControlPlane() || !n.Record.Address.IsValid() {
		return slices.Clip(s.registries), true
	}
	// A mirror that is down costs minutes, so a control plane asks itself first.
	own := ClusterRegistry(n.Record.Address)
	return append([]string{own}, slices.DeleteFunc(slices.Clone(s.registries), func(url string) bool { return url == own })...), true
}

// ClusterRegistry is the URL of the image registry on a control plane.
func ClusterRegistry(address netip.Addr) string {
	return "https://" + netip.AddrPortFrom(address, ClusterRegistryPort).String()
}

// CoordinatorAddresses lists where an in-cluster coordinator may be: on the control planes, including
// those that Harvester has and an old copy of the record lacks.
func (s *Situation) CoordinatorAddresses() []netip.Addr {
	addresses := s.Record.ControlPlaneAddresses()
	for name, vm := range s.Harvester.VMs {
		if !vm.Ours || !s.Record.IsControlPlane(name) {
			continue
		}
		if address := s.chooseAddress(Node{VM: vm, Record: record.Node{Incarnation: vm.Incarnation}}); address.IsValid() && !slices.Contains(addresses, address) {
			addresses = append(addresses, address)
		}
	}
	return addresses
}
