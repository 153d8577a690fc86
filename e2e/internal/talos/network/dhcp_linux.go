package network

import (
	"context"
	"encoding/binary"
	"fmt"
	"net"
	"net/netip"
	"time"

	"github.com/insomniacslk/dhcp/dhcpv4"
	"github.com/insomniacslk/dhcp/dhcpv4/nclient4"

	"github.com/furrow-dev/furrow/e2e/internal/faults"
	"github.com/furrow-dev/furrow/e2e/internal/talos/system"
)

// lease is what DHCP gave the node.
type lease struct {
	Address     netip.Prefix
	Router      netip.Addr
	MTU         int
	Hostname    string
	Resolvers   []netip.Addr
	TimeServers []string
}

// runDHCP keeps a lease while the config wants one. As in Talos, an address outlives a silent server.
func (n *Network) runDHCP(ctx context.Context) {
	system.Follow(ctx, n.sys, func() (bool, bool) { return n.configured().DHCP, true }, func(ctx context.Context, wanted bool) {
		if !wanted {
			n.lease.Set(lease{})
			return
		}
		var held *nclient4.Lease
		for n.sys.Retry(ctx, "network.OperatorSpecController", n.sys.Timing.Retry, func() (err error) {
			held, err = n.exchange(ctx, held)
			return err
		}) {
			n.lease.Set(leaseOf(held.ACK))
			renewal := held.ACK.IPAddressRenewalTime(held.ACK.IPAddressLeaseTime(time.Hour) / 2)
			if !n.awaitRenewal(ctx, renewal) {
				return
			}
		}
	})
}

// awaitRenewal waits until a renewal is due. In the fast profile that is also as soon as the server
// has had time to change its mind.
func (n *Network) awaitRenewal(ctx context.Context, due time.Duration) bool {
	wait, cancel := context.WithTimeout(ctx, due)
	defer cancel()
	moved := n.sys.Faulted(faults.NewLease)
	n.sys.Await(wait, func() bool { return n.sys.Timing.Fast && n.sys.Faulted(faults.NewLease) != moved })
	return system.Sleep(ctx, time.Second)
}

// exchange renews the lease that is held, or else asks for a new one. The client's socket sees every
// packet on the link, so it lives no longer than this.
func (n *Network) exchange(ctx context.Context, held *nclient4.Lease) (*nclient4.Lease, error) {
	client, err := nclient4.New(n.sys.Machine.Link, nclient4.WithTimeout(time.Second), nclient4.WithRetry(2))
	if err != nil {
		return held, fmt.Errorf("open DHCP socket: %w", err)
	}
	defer client.Close()

	options := dhcpv4.WithRequestedOptions(dhcpv4.OptionInterfaceMTU, dhcpv4.OptionNTPServers, dhcpv4.OptionHostName)
	if held != nil {
		if renewed, err := client.Renew(ctx, held, options); err == nil {
			return renewed, nil
		}
	}
	granted, err := client.Request(ctx, options)
	if err != nil {
		return nil, fmt.Errorf("request/renew failed: %w", err)
	}
	return granted, nil
}

func leaseOf(ack *dhcpv4.DHCPv4) lease {
	granted := lease{Address: prefixOf(&net.IPNet{IP: ack.YourIPAddr, Mask: ack.SubnetMask()}), Hostname: ack.HostName()}
	if routers := ack.Router(); len(routers) > 0 {
		granted.Router = addrOf(routers[0])
	}
	if mtu := ack.Options.Get(dhcpv4.OptionInterfaceMTU); len(mtu) == 2 {
		granted.MTU = int(binary.BigEndian.Uint16(mtu))
	}
	for _, server := range ack.DNS() {
		granted.Resolvers = append(granted.Resolvers, addrOf(server))
	}
	for _, server := range ack.NTPServers() {
		granted.TimeServers = append(granted.TimeServers, server.String())
	}
	return granted
}
