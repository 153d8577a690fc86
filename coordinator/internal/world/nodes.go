package world

import (
	"context"
	"net/netip"
	"sync"

	"github.com/furrow-dev/furrow/coordinator/internal/agentlink"
	"github.com/furrow-dev/furrow/coordinator/internal/situation"
	"github.com/furrow-dev/furrow/coordinator/internal/snapshot"
)

// poolProbers is how many nodes probe the load balancer pool. More would only add broadcasts.
const poolProbers = 3

// nodeWatch is the pair of observers of one incarnation of a node, at one address.
type nodeWatch struct {
	incarnation int
	address     netip.Addr
	stop        context.CancelFunc
	running     sync.WaitGroup
}

// orders are the agents' orders, with and without the pool.
type orders struct{ withPool, withoutPool agentlink.Orders }

func (w *World) followNodes(s *situation.Situation) {
	// A process that does not act leaves the agents' last orders in force.
	if s.Local.Acting && s.Owns() {
		w.order(s)
	}
	for name, watch := range w.following.nodes {
		if s.Node(name).Record.Incarnation != watch.incarnation && watch.address.IsValid() {
			w.following.nodes[name] = w.forgetNode(name, watch)
		}
	}
	for i, node := range s.Nodes {
		old := w.following.nodes[node.Name]
		if !node.Address.IsValid() || old != nil && old.address == node.Address {
			continue
		}
		orders := &w.following.orders.withoutPool
		if i < poolProbers {
			orders = &w.following.orders.withPool
		}
		w.following.nodes[node.Name] = w.watchNode(node, orders, old)
	}
}

// forgetNode stops the observers of a machine that has left the spec or was replaced, and drops what they saw. It returns
// a watch with no address, which a later node of that name can replace.
func (w *World) forgetNode(name string, old *nodeWatch) *nodeWatch {
	old.stop()
	forgetting := &nodeWatch{stop: func() {}}
	forgetting.running.Add(1)
	w.observers.Go(func() {
		defer forgetting.running.Done()
		old.running.Wait()
		w.Board.Update(func(s *snapshot.Snapshot) { delete(s.Nodes, name) })
	})
	return forgetting
}

// watchNode starts a node's observers once those that it replaces have ended.
func (w *World) watchNode(node situation.Node, orders *agentlink.Orders, replaces *nodeWatch) *nodeWatch {
	ctx, stop := w.scope()
	watch := &nodeWatch{incarnation: node.Record.Incarnation, address: node.Address, stop: stop}
	start := func(observe func()) {
		watch.running.Add(1)
		w.observers.Go(func() {
			defer watch.running.Done()
			if replaces != nil {
				replaces.stop()
				replaces.running.Wait()
			}
			w.Board.SetIncarnation(node.Name, node.Record.Incarnation)
			observe()
		})
	}
	start(func() {
		w.talos.Observe(ctx, target(node), func(state snapshot.Talos) { w.Board.SetTalos(node.Name, state) })
	})
	start(func() {
		w.Board.SetAgent(node.Name, snapshot.Agent{})
		link := agentlink.Config{
			Address: node.Address, Node: node.Name, Incarnation: node.Record.Incarnation,
			Authority: w.Secrets.Authority, TalosReader: w.talosReader,
		}
		// Link also publishes the error that it returns.
		_ = agentlink.Link(ctx, link, orders, func(agent snapshot.Agent) { w.Board.SetAgent(node.Name, agent) })
	})
	return watch
}

func (w *World) order(s *situation.Situation) {
	order := agentlink.Order{GossipKey: w.Secrets.AgentsKey(s.Record)}
	for _, node := range s.Nodes {
		if node.Record.Address.IsValid() {
			order.Peers = append(order.Peers, agentlink.Peer{Name: node.Name, Address: node.Record.Address})
		}
	}
	if vip := s.Spec.Network.VIP; vip.IsValid() {
		order.Probe = []netip.Addr{vip}
	}
	// Set refuses only addresses and sizes that the spec's checks already have.
	_ = w.following.orders.withoutPool.Set(order)
	order.Probe = append(order.Probe, s.PoolAddresses()...)
	_ = w.following.orders.withPool.Set(order)
}
