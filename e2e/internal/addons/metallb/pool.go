package metallb

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/furrow-dev/furrow/e2e/internal/addons/kube"
)

type pool struct {
	kube.Object
	Spec struct {
		Addresses     []string `json:"addresses"`
		AutoAssign    bool     `json:"autoAssign"`
		AvoidBuggyIPs bool     `json:"avoidBuggyIPs"`
	} `json:"spec"`
	Status poolStatus `json:"status"`
}

type poolStatus struct {
	AssignedIPv4  int64 `json:"assignedIPv4"`
	AssignedIPv6  int64 `json:"assignedIPv6"`
	AvailableIPv4 int64 `json:"availableIPv4"`
	AvailableIPv6 int64 `json:"availableIPv6"`
}

// span is a range of addresses that includes both ends.
type span struct{ first, last netip.Addr }

func parseSpan(text string) (span, error) {
	if from, to, isRange := strings.Cut(text, "-"); isRange {
		first, firstErr := netip.ParseAddr(strings.TrimSpace(from))
		last, lastErr := netip.ParseAddr(strings.TrimSpace(to))
		if firstErr != nil || lastErr != nil || !first.Is4() || !last.Is4() || last.Less(first) {
			return span{}, fmt.Errorf("invalid IP range %q", text)
		}
		return span{first, last}, nil
	}
	prefix, err := netip.ParsePrefix(text)
	if err != nil || !prefix.Addr().Is4() {
		return span{}, fmt.Errorf("invalid CIDR %q", text)
	}
	first := prefix.Masked().Addr()
	var last [4]byte
	binary.BigEndian.PutUint32(last[:], number(first)|^uint32(0)>>prefix.Bits())
	return span{first, netip.AddrFrom4(last)}, nil
}

func number(address netip.Addr) uint32 { return binary.BigEndian.Uint32(address.AsSlice()) }

func (s span) overlaps(other span) bool {
	return !s.last.Less(other.first) && !other.last.Less(s.first)
}

// spans leaves out what does not parse, which the webhook keeps out.
func (p pool) spans() []span {
	var spans []span
	for _, text := range p.Spec.Addresses {
		if s, err := parseSpan(text); err == nil {
			spans = append(spans, s)
		}
	}
	return spans
}

func (p pool) contains(address netip.Addr) bool {
	if !address.Is4() {
		return false
	}
	if end := address.As4()[3]; p.Spec.AvoidBuggyIPs && (end == 0 || end == 255) {
		return false
	}
	return slices.ContainsFunc(p.spans(), span{address, address}.overlaps)
}

// usage counts the pool's addresses, given all that are taken.
func (p pool) usage(taken map[netip.Addr]string) poolStatus {
	var status poolStatus
	for _, s := range p.spans() {
		status.AvailableIPv4 += int64(number(s.last)-number(s.first)) + 1
	}
	for address := range taken {
		if p.contains(address) {
			status.AssignedIPv4++
			status.AvailableIPv4--
		}
	}
	return status
}

// check says why the pool cannot stand beside the others.
func (p pool) check(others []pool) error {
	if len(p.Spec.Addresses) == 0 {
		return fmt.Errorf("parsing address pool %s: pool has no prefixes defined", p.Name)
	}
	for _, text := range p.Spec.Addresses {
		s, err := parseSpan(text)
		if err != nil {
			return fmt.Errorf("parsing address pool %s: %w", p.Name, err)
		}
		for _, other := range others {
			if other.Name != p.Name && slices.ContainsFunc(other.spans(), s.overlaps) {
				return fmt.Errorf("CIDR %q in pool %q overlaps with already defined CIDR in pool %q", text, p.Name, other.Name)
			}
		}
	}
	return nil
}

func poolOf(pools []pool, address netip.Addr) (pool, bool) {
	for _, p := range pools {
		if p.contains(address) {
			return p, true
		}
	}
	return pool{}, false
}

// allocate picks a service's address: the one that it asks for, else the one that it has, else the lowest
// that is free. taken maps addresses to their services. Like upstream, it does not look at the network.
func allocate(s service, pools []pool, taken map[netip.Addr]string) (netip.Addr, error) {
	named := s.annotation("address-pool")
	if named != "" {
		if pools = slices.DeleteFunc(slices.Clone(pools), func(p pool) bool { return p.Name != named }); len(pools) == 0 {
			return netip.Addr{}, fmt.Errorf("unknown pool %q", named)
		}
	}
	usable := func(address netip.Addr) bool {
		_, pooled := poolOf(pools, address)
		return pooled && cmp.Or(taken[address], s.Key()) == s.Key()
	}
	if text := cmp.Or(s.annotation("loadBalancerIPs"), s.Spec.LoadBalancerIP); text != "" {
		address, err := netip.ParseAddr(text)
		switch {
		case err == nil && usable(address):
			return address, nil
		case taken[address] != "":
			return netip.Addr{}, fmt.Errorf("can't change sharing key for %q, address also in use by %s", s.Key(), taken[address])
		}
		return netip.Addr{}, fmt.Errorf("[%q] is not allowed in config", text)
	}
	if usable(s.address()) {
		return s.address(), nil
	}
	for _, p := range pools {
		if !p.Spec.AutoAssign && named == "" {
			continue
		}
		for _, r := range p.spans() {
			for address := r.first; address.IsValid() && !r.last.Less(address); address = address.Next() {
				if usable(address) {
					return address, nil
				}
			}
		}
	}
	return netip.Addr{}, errors.New("no available IPs")
}
