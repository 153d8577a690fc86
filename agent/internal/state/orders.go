package state

import (
	"context"
	"fmt"
	"log/slog"
	"net/netip"
	"os"
	"path/filepath"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/furrow-dev/furrow/agent/internal/latest"
	"github.com/furrow-dev/furrow/protocol"
	agentv1 "github.com/furrow-dev/furrow/protocol/furrow/agent/v1"
)

// Order is what a coordinator last asked for, checked. It is never changed.
type Order struct {
	// Probe has no duplicates.
	Probe []netip.Addr
	// GossipKey is empty when gossip is off.
	GossipKey     []byte
	GossipAddress netip.Addr
	Peers         map[string]netip.Addr

	message *agentv1.Orders
}

// Orders holds the last Order. It is stored, so that a node which reboots while cut off from the
// coordinator still shows its peers that it lives.
type Orders struct {
	path    string
	log     *slog.Logger
	current latest.Value[*Order]
}

// LoadOrders starts from the stored orders, if there are any.
func LoadOrders(dir string, log *slog.Logger) *Orders {
	o := &Orders{path: filepath.Join(dir, "orders.pb"), log: log}
	if err := o.load(); err != nil && !os.IsNotExist(err) {
		log.Warn("ignoring the stored orders", "error", err)
	}
	return o
}

func (o *Orders) load() error {
	stored, err := os.ReadFile(o.path)
	if err != nil {
		return err
	}
	message := &agentv1.Orders{}
	if err := proto.Unmarshal(stored, message); err != nil {
		return err
	}
	return o.Replace(message)
}

// Follow sends the current order, if there is one, and each later one.
func (o *Orders) Follow(ctx context.Context) <-chan *Order {
	return latest.Follow(ctx, &o.current, func(order *Order) *Order { return order })
}

// Replace puts new orders in force. Bad ones leave the old in force.
func (o *Orders) Replace(message *agentv1.Orders) error {
	order, err := parseOrder(message)
	if err != nil {
		return err
	}
	o.current.Update(func(current *Order) *Order {
		if current != nil && proto.Equal(current.message, message) {
			return current
		}
		return order
	})
	return nil
}

// Store writes each order to disk until the context ends. A slow or full disk holds up no probe.
func (o *Orders) Store(ctx context.Context) {
	orders := o.Follow(ctx)
	for {
		select {
		case <-ctx.Done():
			return
		case order := <-orders:
			encoded, err := proto.Marshal(order.message)
			if err == nil {
				err = writeFile(o.path, encoded)
			}
			if err != nil {
				o.log.Warn("the orders will not outlast a restart", "error", err)
			}
		}
	}
}

func parseOrder(message *agentv1.Orders) (*Order, error) {
	if err := protocol.CheckOrders(message); err != nil {
		return nil, fmt.Errorf("check orders: %w", err)
	}
	order := &Order{message: message, Peers: map[string]netip.Addr{}}
	for _, text := range message.GetProbeAddresses() {
		if address := netip.MustParseAddr(text); !slices.Contains(order.Probe, address) {
			order.Probe = append(order.Probe, address)
		}
	}
	if gossip := message.GetGossip(); gossip != nil {
		order.GossipKey = gossip.GetKey()
		order.GossipAddress = netip.MustParseAddr(gossip.GetAddress())
		for _, member := range gossip.GetMembers() {
			order.Peers[member.GetName()] = netip.MustParseAddr(member.GetAddress())
		}
	}
	return order, nil
}
