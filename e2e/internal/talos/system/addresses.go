package system

import (
	"context"
	"net"
	"net/netip"
	"slices"
	"strings"
	"time"

	sideronet "github.com/siderolabs/net"
)

// SelectAddresses returns the node's addresses in subnets, where "!" negates an entry and no entry
// means any IPv4 address. Talos's own VIPs are never selected.
func (s *System) SelectAddresses(subnets []string) []netip.Addr {
	filter := slices.Clone(subnets)
	if len(filter) == 0 {
		filter = []string{"0.0.0.0/0"}
	}
	for _, vip := range s.Config.Get().NetworkVirtualIPConfigs() {
		filter = append(filter, "!"+vip.VIP().String())
	}
	selected, _ := sideronet.FilterIPs(s.Addresses.Get(), filter) // the config's validator has parsed each entry
	return selected
}

// NodeName is the hostname without its domain.
func (s *System) NodeName() string {
	name, _, _ := strings.Cut(s.Hostname.Get(), ".")
	return name
}

// Names lists what the node's certificates call it.
func (s *System) Names() []string {
	names := []string{s.NodeName(), s.Hostname.Get()}
	for _, address := range s.PastAddresses.Get() {
		names = append(names, address.String())
	}
	return names
}

// ControlPlanes lists the control planes that the node knows of. The lab has no discovery service,
// so they are the API servers and whoever holds the cluster endpoint.
func (s *System) ControlPlanes(ctx context.Context) []netip.Addr {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	known := slices.Clone(s.APIServers.Get())
	resolved, _ := net.DefaultResolver.LookupNetIP(ctx, "ip4", s.Config.Get().Cluster().Endpoint().Hostname()) // callers retry
	for _, address := range resolved {
		if address = address.Unmap(); !slices.Contains(known, address) {
			known = append(known, address)
		}
	}
	return known
}

// Reachable fails unless something accepts a connection at address soon.
func Reachable(ctx context.Context, address string) error {
	conn, err := (&net.Dialer{Timeout: 2 * time.Second}).DialContext(ctx, "tcp", address)
	if err != nil {
		return err
	}
	return conn.Close()
}
