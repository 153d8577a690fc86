//go:build linux

package probe

import (
	"bytes"
	"fmt"
	"io"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/memberlist"

	"github.com/furrow-dev/furrow/agent/internal/state"
	"github.com/furrow-dev/furrow/protocol"
)

// gossipLabel keeps out the packets of any other memberlist, such as MetalLB's.
const gossipLabel = "furrow"

// gossipMember is this node in a memberlist. Its metadata is its claims, four bytes each.
type gossipMember struct {
	node    string
	address netip.Addr
	keys    *memberlist.Keyring
	list    *memberlist.Memberlist
	changed chan<- struct{}

	// Memberlist calls back under its own lock, so mu is never held across a call to it.
	mu      sync.Mutex
	allowed map[string]netip.Addr
	claims  []byte
	living  map[string][]byte
}

func startGossip(node string, order *state.Order, changed chan<- struct{}) (*gossipMember, error) {
	keys, err := memberlist.NewKeyring(nil, order.GossipKey)
	if err != nil {
		return nil, fmt.Errorf("load gossip key: %w", err)
	}
	m := &gossipMember{
		node: node, address: order.GossipAddress, keys: keys, changed: changed,
		allowed: order.Peers, living: map[string][]byte{},
	}
	config := memberlist.DefaultLANConfig()
	config.Name, config.Label, config.Keyring = node, gossipLabel, keys
	config.BindPort = protocol.GossipPort
	config.Delegate, config.Events, config.Alive = m, m, m
	config.LogOutput = io.Discard
	config.TCPTimeout = rejoinInterval
	// Wake-ups are most of an idle agent's cost, so these are slower than memberlist's own.
	config.ProbeInterval, config.GossipInterval = 2*time.Second, 2*time.Second
	config.EnableCompression = false
	// Among ten nodes or fewer, a suspect has 6 s to object, or 12 s if nobody confirms the suspicion.
	config.SuspicionMult, config.SuspicionMaxTimeoutMult = 3, 2
	// A node that has lost most of its peers must still judge them soon.
	config.AwarenessMaxMultiplier = 2
	// A node may come back at another address.
	config.DeadNodeReclaimTime = time.Nanosecond
	if config.Transport, err = listenForGossip(netip.AddrPortFrom(m.address, protocol.GossipPort)); err == nil {
		m.list, err = memberlist.Create(config)
	}
	if err != nil {
		return nil, fmt.Errorf("start gossip: %w", err)
	}
	return m, nil
}

// stop does not announce a leave: to its peers, an agent that stops is one that died.
func (m *gossipMember) stop() { _ = m.list.Shutdown() }

// join has no result: a failure shows as a peer that is not alive.
func (m *gossipMember) join(peer netip.Addr) {
	_, _ = m.list.Join([]string{netip.AddrPortFrom(peer, protocol.GossipPort).String()})
}

// update takes on the order's peers and key, and spreads the claims. The old key goes at once,
// since a key is rotated to shut out a node that has it.
func (m *gossipMember) update(order *state.Order, held []netip.Addr) error {
	var encoded []byte
	for _, address := range held[:min(len(held), memberlist.MetaMaxSize/4)] {
		encoded = append(encoded, address.AsSlice()...)
	}
	m.mu.Lock()
	changed := !bytes.Equal(m.claims, encoded)
	m.allowed, m.claims = order.Peers, encoded
	m.mu.Unlock()
	if changed {
		// The timeout ends only the wait. The news spreads regardless.
		_ = m.list.UpdateNode(time.Millisecond)
	}
	old := m.keys.GetPrimaryKey()
	if bytes.Equal(old, order.GossipKey) {
		return nil
	}
	err := m.keys.AddKey(order.GossipKey)
	if err == nil {
		err = m.keys.UseKey(order.GossipKey)
	}
	if err == nil {
		err = m.keys.RemoveKey(old)
	}
	if err != nil {
		return fmt.Errorf("rotate gossip key: %w", err)
	}
	return nil
}

func (m *gossipMember) peer(name string) (held []string, alive bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	meta, alive := m.living[name]
	for chunk := range slices.Chunk(meta, 4) {
		if address, ok := netip.AddrFromSlice(chunk); ok {
			held = append(held, address.String())
		}
	}
	return held, alive
}

// NotifyAlive admits only the nodes that the coordinator named.
func (m *gossipMember) NotifyAlive(peer *memberlist.Node) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if peer.Name != m.node && !m.allowed[peer.Name].IsValid() {
		return fmt.Errorf("%q is not a peer", peer.Name)
	}
	return nil
}

func (m *gossipMember) NotifyJoin(peer *memberlist.Node) { m.NotifyUpdate(peer) }

func (m *gossipMember) NotifyUpdate(peer *memberlist.Node) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.living[peer.Name] = slices.Clone(peer.Meta)
	nudge(m.changed)
}

func (m *gossipMember) NotifyLeave(peer *memberlist.Node) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.living, peer.Name)
	nudge(m.changed)
}

func (m *gossipMember) NodeMeta(int) []byte {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.claims
}

// The rest of memberlist.Delegate carries user messages, of which there are none.

func (*gossipMember) NotifyMsg([]byte)                {}
func (*gossipMember) GetBroadcasts(int, int) [][]byte { return nil }
func (*gossipMember) LocalState(bool) []byte          { return nil }
func (*gossipMember) MergeRemoteState([]byte, bool)   {}
