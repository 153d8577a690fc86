package agentlink

import (
	"fmt"
	"net/netip"
	"slices"
	"testing"

	"github.com/furrow-dev/furrow/coordinator/internal/pki"
)

// watched lists whom each node of a cluster is ordered to watch.
func watched(t *testing.T, nodes int) map[string][]string {
	order := Order{GossipKey: pki.NewGossipKey()}
	for i := range nodes {
		order.Peers = append(order.Peers, Peer{fmt.Sprint("node-", i), netip.AddrFrom4([4]byte{192, 0, 2, byte(i)})})
	}
	var orders Orders
	check(t, orders.Set(order))
	lists := map[string][]string{}
	for _, peer := range order.Peers {
		message, _ := orders.forNode(peer.Name, peer.Address)
		for _, member := range message.GetGossip().GetMembers() {
			lists[peer.Name] = append(lists[peer.Name], member.GetName())
		}
	}
	return lists
}

func TestNodesWatchEachOtherAndFew(t *testing.T) {
	for _, nodes := range []int{2, mostPeers + 1, mostPeers + 2, 200} {
		lists := watched(t, nodes)
		for node, peers := range lists {
			if want := min(nodes-1, mostPeers); len(lists) != nodes || len(slices.Compact(peers)) != want || slices.Contains(peers, node) {
				t.Fatalf("of %d nodes, %s watches %v, want %d others", nodes, node, peers, want)
			}
			for _, peer := range peers {
				if !slices.Contains(lists[peer], node) {
					t.Fatalf("of %d nodes, %s watches %s, which does not admit it", nodes, node, peer)
				}
			}
		}
	}
}

func TestANewNodeDisturbsOnlyItsNeighbours(t *testing.T) {
	before, after, changed := watched(t, 200), watched(t, 201), 0
	for node, peers := range before {
		if !slices.Equal(peers, after[node]) {
			changed++
		}
	}
	if changed != mostPeers {
		t.Errorf("%d lists changed, want %d", changed, mostPeers)
	}
}
