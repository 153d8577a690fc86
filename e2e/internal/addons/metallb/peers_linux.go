package metallb

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/furrow-dev/furrow/e2e/internal/addons/control"
	"github.com/furrow-dev/furrow/e2e/internal/addons/kube"
	"github.com/furrow-dev/furrow/e2e/internal/addons/pod"
)

const (
	gossipPort = 7946
	heartbeat  = time.Second
	silence    = 5 * time.Second
)

// peers tells which nodes have a live speaker. Heartbeats stand in for memberlist, on its ports.
type peers struct {
	self    string
	changed func()

	mu    sync.Mutex
	heard map[string]time.Time
}

func (p *peers) start(ctx context.Context, nodes *kube.Cache[kube.Node]) error {
	conn, err := net.ListenUDP("udp4", &net.UDPAddr{Port: gossipPort})
	if err != nil {
		return fmt.Errorf("create memberlist: %w", err)
	}
	context.AfterFunc(ctx, func() { conn.Close() })
	go p.listen(conn)
	go func() {
		for control.Sleep(ctx, heartbeat) {
			for _, node := range nodes.Items() {
				if node.Name != p.self {
					// A lost heartbeat is the peer's to notice.
					_, _ = conn.WriteToUDPAddrPort([]byte(p.self), netip.AddrPortFrom(node.InternalIP(), gossipPort))
				}
			}
			p.expire()
		}
	}()
	return pod.Healthy(ctx, fmt.Sprint(":", gossipPort))
}

func (p *peers) listen(conn *net.UDPConn) {
	for buffer := make([]byte, 256); ; {
		n, err := conn.Read(buffer)
		if err != nil {
			return
		}
		name := string(buffer[:n])
		p.mu.Lock()
		if p.heard[name].IsZero() {
			p.changed()
		}
		p.heard[name] = time.Now()
		p.mu.Unlock()
	}
}

func (p *peers) expire() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for name, last := range p.heard {
		if time.Since(last) > silence {
			delete(p.heard, name)
			p.changed()
		}
	}
}

func (p *peers) alive(nodes []kube.Node) []kube.Node {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.DeleteFunc(nodes, func(n kube.Node) bool { return n.Name != p.self && p.heard[n.Name].IsZero() })
}
