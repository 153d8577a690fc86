package world

import (
	"net"
	"net/netip"
	"slices"
	"time"

	"github.com/furrow-dev/furrow/coordinator/internal/situation"
	"github.com/furrow-dev/furrow/coordinator/internal/snapshot"
	"github.com/furrow-dev/furrow/coordinator/internal/steps"
	"github.com/furrow-dev/furrow/harvester"
)

const routeCheckInterval = 5 * time.Second

// following is which observers run. Only Follow touches it.
type following struct {
	nodes          map[string]*nodeWatch
	orders         orders
	namespaces     []string
	stopKubernetes func()
	standby        bool
	routeCheckedAt time.Time
}

// Follow implements engine.World.
func (w *World) Follow(s *situation.Situation, graph steps.Graph) {
	w.harvester.UseImage(situation.VMImage(s.Spec))
	addresses := s.Record.ControlPlaneAddresses()
	w.controlPlanes.Store(&addresses)
	w.coordinators.Store(new(s.CoordinatorAddresses()))
	w.followNodes(s)
	w.followRoute(s)
	if s.Record.Configuring {
		w.followKubernetes(graph)
	}
	pivoting := !s.Record.Steps[steps.Pivot.Name()].StartedAt.IsZero() || s.Record.Owner == harvester.OwnerCluster
	if pivoting && w.Side == harvester.OwnerWorkstation && !w.following.standby {
		w.following.standby = true
		w.observers.Go(w.observeStandby)
	}
}

func (w *World) followKubernetes(graph steps.Graph) {
	namespaces := []string{"kube-system", steps.Namespace}
	for _, addon := range graph.Addons {
		namespaces = append(namespaces, addon.Namespace)
	}
	slices.Sort(namespaces)
	namespaces = slices.Compact(namespaces)
	if slices.Equal(namespaces, w.following.namespaces) {
		return
	}
	if w.following.stopKubernetes != nil {
		w.following.stopKubernetes()
	}
	ctx, stop := w.scope()
	w.following.namespaces, w.following.stopKubernetes = namespaces, stop
	w.observers.Go(func() {
		w.Kube.Observe(ctx, namespaces, func(state snapshot.Kubernetes) {
			if ctx.Err() == nil {
				w.Board.Update(func(s *snapshot.Snapshot) { s.Kubernetes = state })
			}
		})
	})
}

// followRoute keeps track of the address at which nodes reach the workstation. A laptop's changes.
func (w *World) followRoute(s *situation.Situation) {
	if w.RegistryPort == 0 || s.Local.Registry.IsValid() && s.Age(w.following.routeCheckedAt) < routeCheckInterval {
		return
	}
	w.following.routeCheckedAt = s.Now
	address := s.Spec.Images.AdvertiseAddress
	if i := slices.IndexFunc(s.Nodes, func(n situation.Node) bool { return n.Address.IsValid() }); i >= 0 && !address.IsValid() {
		address = sourceAddress(s.Nodes[i].Address)
	}
	if registry := netip.AddrPortFrom(address, uint16(w.RegistryPort)); address.IsValid() && registry != s.Local.Registry {
		w.Board.Update(func(s *snapshot.Snapshot) { s.Local.Registry = registry })
	}
}

// sourceAddress is this machine's address on the route to another, or zero without a route.
// Connecting a UDP socket sends nothing.
func sourceAddress(to netip.Addr) netip.Addr {
	conn, err := net.DialUDP("udp", nil, net.UDPAddrFromAddrPort(netip.AddrPortFrom(to, 1)))
	if err != nil {
		return netip.Addr{}
	}
	defer conn.Close()
	local, _ := netip.ParseAddrPort(conn.LocalAddr().String())
	return local.Addr().Unmap()
}
