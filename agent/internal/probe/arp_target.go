//go:build linux

package probe

import (
	"maps"
	"net/netip"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	agentv1 "github.com/furrow-dev/furrow/protocol/furrow/agent/v1"
)

const (
	// arpTries is how many probes in a row must go unanswered before silence is believed.
	arpTries = 3
	// arpRetry is the gap between probes while an answer is in doubt.
	arpRetry = 200 * time.Millisecond
	// arpOften is the gap for the first address of an order, the VIP, and arpSeldom for the rest.
	arpOften  = time.Second
	arpSeldom = 3 * time.Second
	// arpRarely is the gap for an address that nobody has, in a pool of more than arpFew. A large one would
	// otherwise cost the whole VLAN 85 broadcasts a second.
	arpRarely = 4 * arpSeldom
	arpFew    = 32
	// maxMACs bounds the answers kept for one address.
	maxMACs = 8
)

// arpTarget decides when to probe one address and what the answers mean. Times are uptimes.
type arpTarget struct {
	address netip.Addr
	// interval is the gap while somebody answers, and idleInterval while nobody does.
	interval, idleInterval time.Duration
	// socket is nil when failure says why the address cannot be probed.
	socket  *arpSocket
	failure string

	due, probedAt time.Duration
	sent          int
	settled       bool
	// unanswered counts, for each MAC, the probes since it last answered.
	unanswered     map[string]int
	listeningSince time.Duration
	announcedBy    string
	announcedAt    time.Duration
}

// advance is called when the target is due, just before a probe is sent. It reports whether the
// verdict changed.
func (t *arpTarget) advance(now time.Duration) bool {
	changed := !t.settled && t.sent >= arpTries
	t.settled = t.settled || changed
	t.sent, t.probedAt = t.sent+1, now
	doubt := !t.settled
	for mac, count := range t.unanswered {
		if count >= arpTries {
			delete(t.unanswered, mac)
			changed = true
			continue
		}
		t.unanswered[mac]++
		doubt = doubt || count > 0
	}
	// Multiples of the interval, so that all targets share one wake-up.
	interval := t.interval
	if len(t.unanswered) == 0 {
		interval = max(interval, t.idleInterval)
	}
	t.due = now.Truncate(interval) + interval
	if doubt {
		t.due = now + arpRetry
	}
	return changed
}

// answered reports whether the MAC is new.
func (t *arpTarget) answered(mac string) bool {
	_, known := t.unanswered[mac]
	if !known && len(t.unanswered) >= maxMACs {
		return false
	}
	if t.unanswered == nil {
		t.unanswered = map[string]int{}
	}
	t.unanswered[mac] = 0
	t.due = min(t.due, t.probedAt.Truncate(t.interval)+t.interval)
	return !known
}

// announced notes a gratuitous ARP. It proves no answer, but one from a new MAC hastens the next probe.
func (t *arpTarget) announced(mac string, now time.Duration) {
	t.announcedBy, t.announcedAt = mac, now
	if _, known := t.unanswered[mac]; !known {
		t.due = min(t.due, now+arpRetry)
	}
}

// verdict is nil until the first probe is over.
func (t *arpTarget) verdict() *agentv1.ArpProbe {
	if t.socket == nil {
		return &agentv1.ArpProbe{Address: t.address.String(), Error: t.failure}
	}
	if !t.settled {
		return nil
	}
	verdict := &agentv1.ArpProbe{
		Address:        t.address.String(),
		Macs:           slices.Sorted(maps.Keys(t.unanswered)),
		ListeningSince: durationpb.New(t.listeningSince),
	}
	if t.announcedBy != "" {
		verdict.AnnouncedBy, verdict.AnnouncedAt = t.announcedBy, durationpb.New(t.announcedAt)
	}
	return verdict
}
