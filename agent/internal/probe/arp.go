//go:build linux

package probe

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"time"

	"github.com/furrow-dev/furrow/agent/internal/report"
	"github.com/furrow-dev/furrow/agent/internal/state"
	agentv1 "github.com/furrow-dev/furrow/protocol/furrow/agent/v1"
)

// ARP posts who answers for each ordered address, and who announces it.
func ARP(ctx context.Context, board *report.Board, orders *state.Orders) {
	p := &arpProber{board: board, heard: make(chan arpHeard, 512), sockets: map[arpLink]*arpSocket{}}
	defer func() {
		for _, socket := range p.sockets {
			socket.conn.Close()
		}
	}()
	ordered, networks := orders.Follow(ctx), report.Follow(ctx, board, (*agentv1.Report).GetNetwork)
	timer := time.NewTimer(time.Hour)
	defer timer.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case order := <-ordered:
			p.addresses = order.Probe
			p.plan(ctx)
		case p.network = <-networks:
			p.plan(ctx)
		case heard := <-p.heard:
			p.hear(heard)
		case <-timer.C:
			if p.retryAt != 0 && p.retryAt <= board.Uptime() {
				p.plan(ctx)
			}
		}
		// An answer that is waiting to be read must not count as a lost one.
		for range len(p.heard) {
			p.hear(<-p.heard)
		}
		next := p.sendDue()
		p.post()
		timer.Reset(next - board.Uptime())
	}
}

// arpLink identifies a link. One that is made anew has another MAC, and needs another socket.
type arpLink struct{ name, mac string }

type arpProber struct {
	board     *report.Board
	addresses []netip.Addr
	network   *agentv1.Network
	sockets   map[arpLink]*arpSocket
	targets   map[netip.Addr]*arpTarget
	heard     chan arpHeard
	// retryAt is when to plan again, or 0 while every address can be probed.
	retryAt time.Duration
	changed bool
}

// plan gives each address a socket. An address that keeps its socket keeps its verdict.
func (p *arpProber) plan(ctx context.Context) {
	if p.network == nil {
		return
	}
	now := p.board.Uptime()
	targets, used := map[netip.Addr]*arpTarget{}, map[*arpSocket]bool{}
	p.retryAt = 0
	for i, address := range p.addresses {
		socket, err := p.socketFor(ctx, address)
		target := p.targets[address]
		if err != nil {
			target = p.fail(address, err)
		} else if target == nil || target.socket != socket {
			target = &arpTarget{address: address, socket: socket, listeningSince: now}
		}
		target.interval, target.idleInterval = arpSeldom, 0
		if i == 0 {
			target.interval = arpOften
		} else if len(p.addresses)-1 > arpFew {
			target.idleInterval = arpRarely
		}
		targets[address], used[socket] = target, true
	}
	for link, socket := range p.sockets {
		if !used[socket] {
			socket.conn.Close()
			delete(p.sockets, link)
		}
	}
	p.targets, p.changed = targets, true
}

func (p *arpProber) socketFor(ctx context.Context, address netip.Addr) (*arpSocket, error) {
	link := linkTowards(p.network, address)
	if link == nil {
		return nil, errors.New("no link leads to the address")
	}
	if !link.GetUp() {
		return nil, fmt.Errorf("link %s is down", link.GetName())
	}
	key := arpLink{link.GetName(), link.GetMac()}
	if p.sockets[key] == nil {
		socket, err := openARP(link.GetName())
		if err != nil {
			return nil, err
		}
		p.sockets[key] = socket
		go socket.listen(ctx, p.heard)
	}
	return p.sockets[key], nil
}

// fail returns a target that says why it is not probed, which must never read as "nobody answers".
func (p *arpProber) fail(address netip.Addr, err error) *arpTarget {
	p.retryAt, p.changed = p.board.Uptime()+arpSeldom, true
	return &arpTarget{address: address, failure: text(err.Error())}
}

func (p *arpProber) hear(heard arpHeard) {
	switch target := p.targets[heard.address]; {
	case target == nil || target.socket != heard.socket:
	case heard.announcement:
		target.announced(heard.mac, p.board.Uptime())
		p.changed = true
	case target.answered(heard.mac):
		p.changed = true
	}
}

// sendDue probes the targets that are due, and returns when there is next something to do.
func (p *arpProber) sendDue() time.Duration {
	now := p.board.Uptime()
	next := now + time.Hour
	due := map[*arpSocket][]netip.Addr{}
	for _, target := range p.targets {
		if target.socket == nil {
			continue
		}
		if target.due <= now {
			p.changed = target.advance(now) || p.changed
			due[target.socket] = append(due[target.socket], target.address)
		}
		next = min(next, target.due)
	}
	for socket, addresses := range due {
		if err := socket.probe(addresses); err != nil {
			p.abandon(socket, fmt.Errorf("send ARP probe: %w", err))
		}
	}
	if p.retryAt != 0 {
		next = min(next, p.retryAt)
	}
	return next
}

func (p *arpProber) abandon(socket *arpSocket, err error) {
	for address, target := range p.targets {
		if target.socket == socket {
			p.targets[address] = p.fail(address, err)
		}
	}
	for link, open := range p.sockets {
		if open == socket {
			socket.conn.Close()
			delete(p.sockets, link)
		}
	}
}

func (p *arpProber) post() {
	if !p.changed {
		return
	}
	p.changed = false
	section := &agentv1.Arp{}
	for _, address := range p.addresses {
		if verdict := p.targets[address].verdict(); verdict != nil {
			section.Probes = append(section.Probes, verdict)
		}
	}
	p.board.Post(&agentv1.Report{Arp: section})
}
