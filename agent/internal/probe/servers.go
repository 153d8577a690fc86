//go:build linux

package probe

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/furrow-dev/furrow/agent/internal/report"
	agentv1 "github.com/furrow-dev/furrow/protocol/furrow/agent/v1"
)

const (
	serverTimeout = 2 * time.Second
	maxServers    = 16
)

// serverConfig is the node's own DNS and NTP servers.
type serverConfig struct {
	resolvers, timeServers []string
}

// followServers calls round whenever the node's servers change, and at the interval that it
// returns. While the Talos API is away, the last known servers stand.
func followServers(ctx context.Context, board *report.Board, round func(serverConfig) time.Duration) {
	sections := report.Follow(ctx, board, (*agentv1.Report).GetTalos)
	var config serverConfig
	var again <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return
		case <-again:
		case talos := <-sections:
			next := serverConfig{resolvers: talos.GetResolvers()}
			if !talos.GetTimeSyncDisabled() {
				next.timeServers = talos.GetTimeServers()
			}
			if talos.GetError() != "" || slices.Equal(next.resolvers, config.resolvers) && slices.Equal(next.timeServers, config.timeServers) {
				continue
			}
			config = next
		}
		again = time.After(board.Until(round(config)))
	}
}

// askAll asks the servers together. Each gets a second chance, as one lost datagram is no fault.
func askAll(servers []string, ask func(server string) error) *agentv1.Servers {
	section := &agentv1.Servers{}
	var asking sync.WaitGroup
	for _, address := range servers[:min(len(servers), maxServers)] {
		server := &agentv1.Server{Address: address}
		section.Servers = append(section.Servers, server)
		asking.Go(func() {
			if ask(address) != nil {
				server.Error = describe(ask(address))
			}
		})
	}
	asking.Wait()
	return section
}
