package agentlink

import (
	"net"
	"net/netip"
	"strings"
	"time"
	"unicode"

	"google.golang.org/protobuf/types/known/durationpb"
)

// What is kept of a report. The rest is dropped.
const (
	maxName     = 253
	maxMessage  = 512
	maxServices = 64
	maxLinks    = 64
	maxPrefixes = 300
	maxRoutes   = 256
	maxVolumes  = 64
	maxServers  = 16
	maxMACs     = 8
	maxClaims   = 128
	maxMTU      = 1 << 16
	// maxAge keeps a reported moment within what JSON can encode.
	maxAge = 10 * 365 * 24 * time.Hour
)

// clean returns a copy of at most limit bytes, with nothing in it that a terminal would obey.
func clean(text string, limit int) string {
	text = strings.ToValidUTF8(text[:min(len(text), limit)], "")
	return strings.Clone(strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return ' '
	}, text))
}

// convertAll converts the first items, and keeps those that are well formed.
func convertAll[In, Out any](items []In, limit int, convert func(In) (Out, bool)) []Out {
	var converted []Out
	for _, item := range items[:min(len(items), limit)] {
		if out, ok := convert(item); ok {
			converted = append(converted, out)
		}
	}
	return converted
}

func convertName(text string) (string, bool) { return clean(text, maxName), text != "" }

// convertAddress drops the zone, which could hold any text.
func convertAddress(text string) (netip.Addr, bool) {
	address, err := netip.ParseAddr(text)
	return address.WithZone("").Unmap(), err == nil
}

func convertPrefix(text string) (netip.Prefix, bool) {
	prefix, err := netip.ParsePrefix(text)
	return prefix, err == nil
}

// convertMAC gives the lower-case form with colons.
func convertMAC(text string) (string, bool) {
	mac, err := net.ParseMAC(text)
	return mac.String(), err == nil
}

// clock pairs the arrival of a message with the agent's uptime in it.
type clock struct {
	now    time.Time
	uptime time.Duration
}

// at puts an uptime on the coordinator's clock, and never in the future.
func (c clock) at(uptime *durationpb.Duration) time.Time {
	if uptime == nil {
		return time.Time{}
	}
	age := max(c.uptime, 0) - max(uptime.AsDuration(), 0)
	return c.now.Add(-min(max(age, 0), maxAge))
}
