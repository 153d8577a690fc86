package protocol

import (
	"errors"
	"fmt"
	"net/netip"

	agentv1 "github.com/furrow-dev/furrow/protocol/furrow/agent/v1"
)

// GossipKeyBytes is the length of a gossip key.
const GossipKeyBytes = 32

// CheckOrders says why an agent would refuse the orders. In orders that pass, every address parses.
func CheckOrders(orders *agentv1.Orders) error {
	if count := len(orders.GetProbeAddresses()); count > MaxProbeAddresses {
		return fmt.Errorf("%d addresses to probe, but the limit is %d", count, MaxProbeAddresses)
	}
	for _, text := range orders.GetProbeAddresses() {
		if address, err := netip.ParseAddr(text); err != nil || !address.Is4() || address.IsUnspecified() {
			return fmt.Errorf("cannot probe %q: ARP needs a host's IPv4 address", text)
		}
	}
	if orders.GetGossip() == nil {
		return nil
	}
	return checkGossip(orders.GetGossip())
}

func checkGossip(gossip *agentv1.Gossip) error {
	if length := len(gossip.GetKey()); length != GossipKeyBytes {
		return fmt.Errorf("the gossip key has %d bytes, not %d", length, GossipKeyBytes)
	}
	if count := len(gossip.GetMembers()); count > MaxPeers {
		return fmt.Errorf("%d gossip peers, but the limit is %d", count, MaxPeers)
	}
	if _, err := netip.ParseAddr(gossip.GetAddress()); err != nil {
		return fmt.Errorf("read the node's gossip address: %w", err)
	}
	for _, member := range gossip.GetMembers() {
		if member.GetName() == "" {
			return errors.New("a gossip peer has no name")
		}
		if _, err := netip.ParseAddr(member.GetAddress()); err != nil {
			return fmt.Errorf("read the address of gossip peer %q: %w", member.GetName(), err)
		}
	}
	return nil
}
