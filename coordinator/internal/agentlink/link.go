// Package agentlink is the coordinator's end of the stream to a node's agent. It trusts nothing that
// an agent sends beyond which node sent it.
package agentlink

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"time"

	"github.com/furrow-dev/furrow/coordinator/internal/agentpod"
	"github.com/furrow-dev/furrow/coordinator/internal/pki"
	"github.com/furrow-dev/furrow/coordinator/internal/snapshot"
	"github.com/furrow-dev/furrow/protocol"
)

const (
	// redialDelay follows a failure to reach the agent, which is the rule while a node boots.
	redialDelay = 250 * time.Millisecond
	// retryDelay is the least time between two handshakes.
	retryDelay  = time.Second
	dialTimeout = 2 * time.Second
	// silenceLimit allows for two lost heartbeats.
	silenceLimit = 3 * protocol.HeartbeatInterval
)

// Config names one incarnation of one node. When any of it changes, start a new Link.
type Config struct {
	Address netip.Addr
	// Port is protocol.AgentPort when zero.
	Port        uint16
	Node        string
	Incarnation int
	Authority   pki.Authority
	// TalosReader issues a new os:reader certificate. Without it, that certificate is not renewed.
	TalosReader func() (agentpod.TalosCredentials, error)
}

// Link keeps a stream to one agent until the context ends, and then returns nil. It returns an
// error, which it also publishes, only for a Config that can never work.
//
// Publish is called on the caller's goroutine with each report, heartbeat and new error. It must
// return soon. It may keep what it is given, but not change it.
func Link(ctx context.Context, config Config, orders *Orders, publish func(snapshot.Agent)) error {
	l := &link{config: config, orders: orders, publish: publish, limits: newLimits()}
	var err error
	if l.tls, err = config.Authority.AgentTLS(config.Node, config.Incarnation); err == nil && !config.Address.IsValid() {
		err = errors.New("it has no address")
	}
	if err != nil {
		err = fmt.Errorf("link to the agent of %s: %w", config.Node, err)
		l.disconnected(err)
		return err
	}
	for {
		pause, err := l.attempt(ctx)
		if ctx.Err() != nil {
			return nil //nolint:nilerr // the attempt failed because the link was told to stop
		}
		l.disconnected(err)
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(pause):
		}
	}
}

type link struct {
	config  Config
	tls     *tls.Config
	orders  *Orders
	publish func(snapshot.Agent)
	// The limits and the renewals outlast a stream, so that an agent gains nothing by dropping it.
	limits  limits
	renewer renewer
	agent   snapshot.Agent
}

// attempt runs one connection to its end, and returns how long to wait before the next.
func (l *link) attempt(ctx context.Context) (time.Duration, error) {
	started := time.Now()
	address := netip.AddrPortFrom(l.config.Address, cmp.Or(l.config.Port, protocol.AgentPort))
	conn, err := (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, "tcp", address.String())
	if err != nil {
		return redialDelay, err
	}
	defer conn.Close()
	err = l.stream(ctx, conn)
	return max(redialDelay, retryDelay-time.Since(started)), err
}

func (l *link) disconnected(err error) {
	reason := clean(err.Error(), maxMessage)
	if !l.agent.Connected && l.agent.Error == reason {
		return
	}
	if l.agent.Connected || l.agent.Since.IsZero() {
		l.agent.Since = time.Now()
	}
	l.agent.Connected, l.agent.Error = false, reason
	l.publish(l.agent)
}
