package agentlink

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"sync"

	"google.golang.org/protobuf/proto"

	"github.com/furrow-dev/furrow/protocol"
	agentv1 "github.com/furrow-dev/furrow/protocol/furrow/agent/v1"
)

// Order is what the agents are to do.
type Order struct {
	// Probe lists the addresses to probe by ARP: the VIP first, as the first is probed most often,
	// then up to 256 of the pool.
	Probe []netip.Addr
	// Peers lists the nodes that gossip. Each link leaves out its own node.
	Peers []Peer
	// GossipKey is from pki.NewGossipKey. Without one the agents do not gossip.
	GossipKey []byte
}

// Peer is a node that gossips.
type Peer struct {
	Name    string
	Address netip.Addr
}

// Orders holds the latest Order for any number of links. Its zero value holds none, and links then
// leave their agents' last orders in force, as a standby should.
type Orders struct {
	mu      sync.Mutex
	message *agentv1.Orders
	changed chan struct{}
}

// Set replaces the order, and never waits for an agent. The same order again sends nothing. A bad
// one leaves the last in force.
func (o *Orders) Set(order Order) error {
	message := &agentv1.Orders{}
	for _, address := range order.Probe {
		message.ProbeAddresses = append(message.ProbeAddresses, address.Unmap().String())
	}
	if len(order.GossipKey) > 0 {
		// Each link puts in its own address.
		gossip := &agentv1.Gossip{Address: netip.IPv4Unspecified().String(), Key: slices.Clone(order.GossipKey)}
		for _, peer := range order.Peers {
			gossip.Members = append(gossip.Members, &agentv1.Member{Name: peer.Name, Address: peer.Address.Unmap().String()})
		}
		slices.SortFunc(gossip.Members, func(a, b *agentv1.Member) int { return strings.Compare(a.Name, b.Name) })
		message.Gossip = gossip
	}
	if err := protocol.CheckOrders(message); err != nil {
		return fmt.Errorf("order agents: %w", err)
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if proto.Equal(o.message, message) {
		return nil
	}
	o.message = message
	if o.changed != nil {
		close(o.changed)
		o.changed = nil
	}
	return nil
}

// forNode returns one node's orders, or nil, and a channel that is closed when they next change.
func (o *Orders) forNode(node string, address netip.Addr) (*agentv1.Orders, <-chan struct{}) {
	o.mu.Lock()
	if o.changed == nil {
		o.changed = make(chan struct{})
	}
	message, changed := o.message, o.changed
	o.mu.Unlock()
	gossip := message.GetGossip()
	if gossip == nil {
		return message, changed
	}
	others := slices.DeleteFunc(slices.Clone(gossip.Members), func(m *agentv1.Member) bool { return m.Name == node })
	return &agentv1.Orders{
		ProbeAddresses: message.ProbeAddresses,
		Gossip:         &agentv1.Gossip{Address: address.Unmap().String(), Members: others, Key: gossip.Key},
	}, changed
}
