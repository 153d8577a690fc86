//go:build linux

package probe

import (
	"context"
	"errors"
	"maps"
	"math/rand/v2"
	"net"
	"net/netip"
	"slices"
	"sync"
	"syscall"
	"time"

	"golang.org/x/net/icmp"
	"golang.org/x/net/ipv4"
	"golang.org/x/sys/unix"

	"github.com/furrow-dev/furrow/agent/internal/report"
	"github.com/furrow-dev/furrow/agent/internal/state"
	agentv1 "github.com/furrow-dev/furrow/protocol/furrow/agent/v1"
)

const (
	mtuInterval = 8 * time.Second
	// maxPaths bounds each agent's work. In a larger cluster it takes the peers that follow it by name.
	maxPaths = 8
	// leastMTU is the packet that every IPv4 host must accept.
	leastMTU    = 576
	echoTries   = 3
	echoTimeout = 150 * time.Millisecond
	echoHeaders = ipv4.HeaderLen + 8
)

// PathMTU posts the largest packet that reaches each peer, found with pings that may not be
// fragmented. A healthy path costs one ping.
func PathMTU(ctx context.Context, board *report.Board, orders *state.Orders, node string) {
	ordered := orders.Follow(ctx)
	order := &state.Order{}
	for {
		select {
		case <-ctx.Done():
			return
		case order = <-ordered:
		case <-time.After(board.Until(mtuInterval)):
		}
		current, _ := board.Get()
		var paths []*agentv1.Path
		var measuring sync.WaitGroup
		for _, name := range following(node, order.Peers) {
			path, address := &agentv1.Path{Peer: name}, order.Peers[name]
			paths = append(paths, path)
			if link := linkTowards(current.GetNetwork(), address); link != nil && address.Is4() {
				measuring.Go(func() { path.Mtu = uint32(measurePath(ctx, address, min(int(link.GetMtu()), 65535))) })
			}
		}
		measuring.Wait()
		board.Post(&agentv1.Report{Paths: &agentv1.Paths{Paths: paths}})
	}
}

func following(node string, peers map[string]netip.Addr) []string {
	names := slices.Sorted(maps.Keys(peers))
	start, _ := slices.BinarySearch(names, node)
	return slices.Concat(names[start:], names[:start])[:min(len(names), maxPaths)]
}

// measurePath returns 0 when it cannot tell.
func measurePath(ctx context.Context, peer netip.Addr, linkMTU int) int {
	dialer := net.Dialer{Control: func(_, _ string, raw syscall.RawConn) error {
		var failure error
		err := raw.Control(func(fd uintptr) {
			// Forbids fragments, and ignores what the kernel believes of the path.
			failure = unix.SetsockoptInt(int(fd), unix.IPPROTO_IP, unix.IP_MTU_DISCOVER, unix.IP_PMTUDISC_PROBE)
		})
		return errors.Join(err, failure)
	}}
	conn, err := dialer.DialContext(ctx, "ip4:1", peer.String())
	if err != nil {
		return 0
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	id := rand.N(1 << 16)
	return searchMTU(linkMTU, func(size int) bool {
		for range echoTries {
			if echo(conn.(*net.IPConn), id, size) {
				return true
			}
		}
		return false
	})
}

// searchMTU finds the largest size up to limit that passes, or 0.
func searchMTU(limit int, passes func(size int) bool) int {
	if limit < leastMTU {
		return 0
	}
	if passes(limit) {
		return limit
	}
	if !passes(leastMTU) {
		return 0
	}
	good, bad := leastMTU, limit
	for bad-good > 1 {
		if middle := (good + bad) / 2; passes(middle) {
			good = middle
		} else {
			bad = middle
		}
	}
	// A peer that came or went during the search would leave a false figure.
	if passes(bad) || !passes(good) {
		return 0
	}
	return good
}

// echo reports whether a ping of that size, headers included, is answered.
func echo(conn *net.IPConn, id, size int) bool {
	message := icmp.Message{Type: ipv4.ICMPTypeEcho, Body: &icmp.Echo{ID: id, Seq: size, Data: make([]byte, size-echoHeaders)}}
	request, err := message.Marshal(nil)
	if err != nil || conn.SetDeadline(time.Now().Add(echoTimeout)) != nil {
		return false
	}
	if _, err := conn.Write(request); err != nil {
		return false
	}
	buffer := make([]byte, 128)
	for {
		length, _, err := conn.ReadFromIP(buffer)
		if err != nil {
			return false
		}
		reply, err := icmp.ParseMessage(unix.IPPROTO_ICMP, buffer[:length])
		if err != nil || reply.Type != ipv4.ICMPTypeEchoReply {
			continue
		}
		if body, ok := reply.Body.(*icmp.Echo); ok && body.ID == id && body.Seq == size {
			return true
		}
	}
}
