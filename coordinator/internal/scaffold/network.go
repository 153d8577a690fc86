package scaffold

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/furrow-dev/furrow/coordinator/internal/spec"
	"github.com/furrow-dev/furrow/harvester"
)

const dhcp = "dhcp"

func (v *interview) askNetwork(ctx context.Context, networks []harvester.Network) {
	q := question{flag: "network", text: "VM network", accept: func(answer string) error {
		i := slices.IndexFunc(networks, func(n harvester.Network) bool { return v.names(answer, n.Name) })
		if i < 0 {
			return errNotOffered
		}
		v.Network = networks[i]
		return nil
	}}
	for _, network := range networks {
		q.choices = append(q.choices, choice{network.Name, describe(network)})
	}
	if len(networks) == 1 {
		q.fallback = networks[0].Name
	}
	v.ask(ctx, q)
	v.askAddressing(ctx)

	vip := question{flag: "vip", text: "A free address for the Kubernetes API, or none", accept: v.acceptVIP}
	pool := question{flag: "pool", text: "Free addresses for load balancers, as FIRST-LAST, or none", accept: v.acceptPool}
	if subnet := v.subnet(); subnet.Addr().Is4() && subnet.Bits() <= 24 {
		vip.suggestion, pool.suggestion = fromTop(subnet, 25), fromTop(subnet, 15)+"-"+fromTop(subnet, 5)
	}
	v.ask(ctx, vip)
	v.ask(ctx, pool)
}

func describe(network harvester.Network) string {
	var notes []string
	if network.CIDR.IsValid() {
		notes = append(notes, network.CIDR.String())
	}
	if network.ManagedDHCP {
		notes = append(notes, "managed DHCP")
	}
	if !network.Ready {
		notes = append(notes, "not ready")
	}
	return strings.Join(notes, ", ")
}

// fromTop is the address that far below the subnet's last. DHCP ranges tend to end lower.
func fromTop(subnet netip.Prefix, distance uint32) string {
	first := subnet.Addr().As4()
	last := binary.BigEndian.Uint32(first[:]) | ^uint32(0)>>subnet.Bits()
	return netip.AddrFrom4([4]byte(binary.BigEndian.AppendUint32(nil, last-distance))).String()
}

// subnet is zero when it is not known.
func (v *interview) subnet() netip.Prefix {
	if len(v.Addresses) > 0 {
		return v.Addresses[0].Masked()
	}
	return v.Network.CIDR
}

func (v *interview) askAddressing(ctx context.Context) {
	q := question{flag: "addressing", text: "Nodes' addresses", fallback: dhcp, choices: []choice{
		{dhcp, "from the network's DHCP server"},
		{string(spec.ManagedDHCP), "from Harvester's DHCP addon"},
		{string(spec.Static), "written in the file"},
	}}
	if v.Network.ManagedDHCP {
		q.fallback = string(spec.ManagedDHCP)
	}
	q.accept = func(answer string) error {
		if !slices.ContainsFunc(q.choices, func(c choice) bool { return c.value == answer }) {
			return errNotOffered
		}
		v.Addressing = answer
		return nil
	}
	v.ask(ctx, q)
	if v.Addressing == string(spec.Static) {
		v.askStatic(ctx)
		return
	}
	for _, flag := range []string{"first-address", "gateway", "dns"} {
		if _, given := v.given[flag]; given && v.err == nil {
			v.err = AnswerError("--" + flag + " is only for --addressing static")
		}
	}
}

func (v *interview) askStatic(ctx context.Context) {
	v.ask(ctx, question{flag: "first-address", text: "First node's address, as ADDRESS/BITS", accept: v.acceptFirstAddress})
	gateway := question{flag: "gateway", text: "Gateway", accept: func(answer string) (err error) {
		v.Gateway, err = v.onSubnet(answer)
		return err
	}}
	if v.Network.Gateway.IsValid() {
		gateway.fallback = v.Network.Gateway.String()
	}
	v.ask(ctx, gateway)
	if !v.Gateway.IsValid() {
		return
	}
	v.ask(ctx, question{flag: "dns", text: "DNS server", fallback: v.Gateway.String(), accept: func(answer string) (err error) {
		v.DNS, err = address(answer)
		return err
	}})
}

func (v *interview) acceptFirstAddress(answer string) error {
	first, err := netip.ParsePrefix(answer)
	if err != nil || !first.Addr().Is4() {
		return errors.New("give an IPv4 address with its prefix length, such as 192.0.2.21/24")
	}
	var addresses []netip.Prefix
	for a := first.Addr(); len(addresses) < v.ControlPlanes+v.Workers; a = a.Next() {
		if !first.Contains(a.Next()) {
			return fmt.Errorf("%d addresses from there run past the end of %s", v.ControlPlanes+v.Workers, first.Masked())
		}
		addresses = append(addresses, netip.PrefixFrom(a, first.Bits()))
	}
	v.Addresses = addresses
	return nil
}

func address(answer string) (netip.Addr, error) {
	a, err := netip.ParseAddr(strings.TrimSpace(answer))
	if err != nil || !a.Is4() {
		return netip.Addr{}, errors.New("give an IPv4 address")
	}
	return a, nil
}

func (v *interview) onSubnet(answer string) (netip.Addr, error) {
	a, err := address(answer)
	if subnet := v.subnet(); err == nil && subnet.IsValid() && !subnet.Contains(a) {
		return netip.Addr{}, fmt.Errorf("%s is not on the VM network, %s", a, subnet)
	}
	return a, err
}

func (v *interview) acceptVIP(answer string) (err error) {
	if answer != spec.None {
		v.VIP, err = v.onSubnet(answer)
	}
	return err
}

func (v *interview) acceptPool(answer string) error {
	if answer == spec.None {
		return nil
	}
	first, last, isRange := strings.Cut(answer, "-")
	start, startErr := v.onSubnet(first)
	end, endErr := v.onSubnet(last)
	pool := spec.Range{Start: start, End: end}
	switch {
	case !isRange:
		return errors.New("give two addresses with a hyphen between them")
	case startErr != nil:
		return startErr
	case endErr != nil:
		return endErr
	case end.Less(start):
		return errors.New("give the lower address first")
	case pool.Contains(v.VIP):
		return fmt.Errorf("the VIP, %s, must be outside the pool", v.VIP)
	}
	v.Pool = pool
	return nil
}
