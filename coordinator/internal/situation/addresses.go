package situation

import (
	"net/netip"
	"slices"
	"time"

	"github.com/furrow-dev/furrow/coordinator/internal/snapshot"
)

// mostPoolProbes bounds the ARP traffic that a large pool causes.
const mostPoolProbes = 256

// Stranger is a machine, not ours, that answers ARP for one of the cluster's addresses.
type Stranger struct {
	Address netip.Addr
	MAC     string
	// SeenBy is the node whose agent heard it.
	SeenBy string
	SeenAt time.Time
}

// PoolAddresses are the load balancer addresses that agents probe.
func (s *Situation) PoolAddresses() []netip.Addr {
	return s.Spec.Network.LoadBalancerPool.First(mostPoolProbes)
}

// Strangers lists who else answers for the addresses, once each.
func (s *Situation) Strangers(addresses ...netip.Addr) []Stranger {
	var strangers []Stranger
	for _, node := range s.Nodes {
		if !node.Agent.Connected {
			continue
		}
		for _, probe := range node.Agent.Report.ARP {
			if len(probe.MACs) == 0 || !slices.Contains(addresses, probe.Address) {
				continue
			}
			for _, mac := range probe.MACs {
				_, ours := s.byMAC[mac]
				known := slices.ContainsFunc(strangers, func(o Stranger) bool { return o.Address == probe.Address && o.MAC == mac })
				if !ours && !known {
					strangers = append(strangers, Stranger{probe.Address, mac, node.Name, node.Agent.ReportedAt})
				}
			}
		}
	}
	return strangers
}

// HasProbed reports whether the node's agent has a verdict on every one of the addresses.
func (n Node) HasProbed(addresses ...netip.Addr) bool {
	return n.Agent.Connected && !slices.ContainsFunc(addresses, func(a netip.Addr) bool {
		probe, ok := n.Agent.Report.Probed(a)
		return !ok || probe.Error != ""
	})
}

// Announcer names the node of ours that some agent hears answering ARP for the address.
func (s *Situation) Announcer(address netip.Addr) (string, bool) {
	for _, node := range s.Nodes {
		probe, _ := node.Agent.Report.Probed(address)
		for _, mac := range probe.MACs {
			if name, ours := s.byMAC[mac]; ours && node.Agent.Connected {
				return name, true
			}
		}
	}
	return "", false
}

// HoldsVIP reports whether the node has the VIP on a link, by its agent's word or else Talos's.
func (s *Situation) HoldsVIP(n Node) bool {
	if n.Agent.Connected {
		return n.Agent.Report.Holds(s.Spec.Network.VIP)
	}
	return n.Answers(snapshot.TalosOurs) && n.Talos.Holds(s.Spec.Network.VIP)
}

// VIPHolders lists the nodes that are seen to have the VIP on a link.
func (s *Situation) VIPHolders() []Node {
	return slices.DeleteFunc(slices.Clone(s.Nodes), func(n Node) bool { return !s.HoldsVIP(n) })
}
