package agentlink

import (
	"bytes"
	"crypto/sha256"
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
	// Peers lists the nodes that gossip. Each link passes on at most mostPeers of them, without its own node.
	Peers []Peer
	// GossipKey is from pki.NewGossipKey. Without one the agents do not gossip.
	GossipKey []byte
}

// Peer is a node that gossips.
type Peer struct {
	Name    string
	Address netip.Addr
}

// mostPeers bounds the peers that one agent watches and reports on, so that a cluster's reports grow
// with its nodes and not with their pairs.
const mostPeers = 32

// Orders holds the latest Order for any number of links. Its zero value holds none, and links then
// leave their agents' last orders in force, as a standby should.
type Orders struct {
	mu sync.Mutex
	// order is the last that was set. The members of message are in the ring's order.
	order   Order
	message *agentv1.Orders
	changed chan struct{}
}

// Set replaces the order, and never waits for an agent. The same order again sends nothing. A bad
// one leaves the last in force.
func (o *Orders) Set(order Order) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	// Every pass of the loop comes here.
	if o.message != nil && slices.Equal(order.Probe, o.order.Probe) && slices.Equal(order.Peers, o.order.Peers) && bytes.Equal(order.GossipKey, o.order.GossipKey) {
		return nil
	}
	order = Order{slices.Clone(order.Probe), slices.Clone(order.Peers), slices.Clone(order.GossipKey)}
	message := order.message()
	if err := protocol.CheckOrders(message); err != nil {
		return fmt.Errorf("order agents: %w", err)
	}
	o.order = order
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

func (order Order) message() *agentv1.Orders {
	message := &agentv1.Orders{}
	for _, address := range order.Probe {
		message.ProbeAddresses = append(message.ProbeAddresses, address.Unmap().String())
	}
	if len(order.GossipKey) > 0 {
		// Each link puts in its own address.
		gossip := &agentv1.Gossip{Address: netip.IPv4Unspecified().String(), Key: order.GossipKey}
		for _, peer := range order.Peers {
			gossip.Members = append(gossip.Members, &agentv1.Member{Name: peer.Name, Address: peer.Address.Unmap().String()})
		}
		slices.SortFunc(gossip.Members, func(a, b *agentv1.Member) int { return ringOrder(a, b.Name) })
		message.Gossip = gossip
	}
	return message
}

// ringOrder scatters nodes with like names, which tend to share a host and so to fail together.
func ringOrder(member *agentv1.Member, name string) int {
	a, b := sha256.Sum256([]byte(member.Name)), sha256.Sum256([]byte(name))
	return bytes.Compare(a[:], b[:])
}

// neighbours returns a node's peers by name: all others, or in a large cluster the nearest on both sides
// in the ring. Whom a node watches also watches it, and a new node changes only its neighbours' lists.
func neighbours(ring []*agentv1.Member, node string) (peers []*agentv1.Member) {
	at, found := slices.BinarySearchFunc(ring, node, ringOrder)
	after := at
	if found {
		after++
	}
	peers = slices.Concat(ring[after:], ring[:at])
	if len(peers) > mostPeers {
		peers = slices.Concat(peers[:mostPeers/2], peers[len(peers)-mostPeers/2:])
	}
	slices.SortFunc(peers, func(a, b *agentv1.Member) int { return strings.Compare(a.Name, b.Name) })
	return peers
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
	return &agentv1.Orders{
		ProbeAddresses: message.ProbeAddresses,
		Gossip:         &agentv1.Gossip{Address: address.Unmap().String(), Members: neighbours(gossip.Members, node), Key: gossip.Key},
	}, changed
}
