//go:build linux

package probe

import (
	"context"
	"maps"
	"math/rand/v2"
	"net/netip"
	"slices"
	"time"

	"github.com/furrow-dev/furrow/agent/internal/report"
	"github.com/furrow-dev/furrow/agent/internal/state"
	agentv1 "github.com/furrow-dev/furrow/protocol/furrow/agent/v1"
)

const (
	// rejoinInterval is how often missing peers are sought. Memberlist itself gives up on the dead.
	rejoinInterval = 2 * time.Second
	// rejoinFanOut bounds the peers sought at once. One that answers brings news of the rest.
	rejoinFanOut = 3
	// peerGrace is how long a peer that was never heard is left out, rather than called dead.
	peerGrace = 10 * time.Second
)

// Gossip joins the ordered peers, tells them which probed addresses this node holds, and posts
// its own view of them.
func Gossip(ctx context.Context, board *report.Board, orders *state.Orders, node string) {
	g := &gossiper{node: node, changed: make(chan struct{}, 1), order: &state.Order{}, judgeAt: map[string]time.Time{}}
	defer g.stop()
	ordered, networks := orders.Follow(ctx), report.Follow(ctx, board, (*agentv1.Report).GetNetwork)
	var retry <-chan time.Time
	for {
		seek := false
		select {
		case <-ctx.Done():
			return
		case g.order = <-ordered:
			seek = true
		case <-retry:
			seek, retry = true, nil
		case g.network = <-networks:
		case <-g.changed:
		}
		section, missing := g.step()
		board.Post(&agentv1.Report{Peers: section})
		if seek && len(missing) > 0 {
			rand.Shuffle(len(missing), func(i, j int) { missing[i], missing[j] = missing[j], missing[i] })
			for _, address := range missing[:min(len(missing), rejoinFanOut)] {
				go g.member.join(address)
			}
		}
		if retry == nil && (len(missing) > 0 || section.GetError() != "") {
			retry = time.After(rejoinInterval)
		}
	}
}

type gossiper struct {
	node    string
	order   *state.Order
	network *agentv1.Network
	member  *gossipMember
	changed chan struct{}
	// judgeAt is when each peer's silence starts to count.
	judgeAt map[string]time.Time
}

// step brings the membership in line with the order, and returns the view and the missing peers.
func (g *gossiper) step() (*agentv1.Peers, []netip.Addr) {
	if g.member != nil && g.member.address != g.order.GossipAddress {
		g.stop()
	}
	if len(g.order.GossipKey) == 0 {
		return &agentv1.Peers{}, nil
	}
	if g.member == nil {
		member, err := startGossip(g.node, g.order, g.changed)
		if err != nil {
			return &agentv1.Peers{Error: text(err.Error())}, nil
		}
		g.member = member
	}
	if err := g.member.update(g.order, claims(g.network, g.order.Probe)); err != nil {
		return &agentv1.Peers{Error: text(err.Error())}, nil
	}
	return g.view()
}

func (g *gossiper) view() (*agentv1.Peers, []netip.Addr) {
	maps.DeleteFunc(g.judgeAt, func(name string, _ time.Time) bool { return !g.order.Peers[name].IsValid() })
	section, now := &agentv1.Peers{}, time.Now()
	var missing []netip.Addr
	for _, name := range slices.Sorted(maps.Keys(g.order.Peers)) {
		held, alive := g.member.peer(name)
		if alive {
			g.judgeAt[name] = now
		} else {
			missing = append(missing, g.order.Peers[name])
		}
		if g.judgeAt[name].IsZero() {
			g.judgeAt[name] = now.Add(peerGrace)
		}
		if !g.judgeAt[name].After(now) {
			section.Peers = append(section.Peers, &agentv1.Peer{Name: name, Alive: alive, Claims: held})
		}
	}
	return section, missing
}

func (g *gossiper) stop() {
	if g.member != nil {
		g.member.stop()
		g.member = nil
		clear(g.judgeAt)
	}
}

// claims returns the probed addresses that are on a link.
func claims(network *agentv1.Network, probed []netip.Addr) []netip.Addr {
	held := map[netip.Addr]bool{}
	for _, link := range network.GetLinks() {
		for _, text := range link.GetPrefixes() {
			if prefix, err := netip.ParsePrefix(text); err == nil {
				held[prefix.Addr()] = true
			}
		}
	}
	return slices.DeleteFunc(slices.Clone(probed), func(address netip.Addr) bool { return !held[address] })
}
