//go:build linux

package probe

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/beevik/ntp"

	"github.com/furrow-dev/furrow/agent/internal/report"
	agentv1 "github.com/furrow-dev/furrow/protocol/furrow/agent/v1"
)

// The intervals are NTP's usual and least polls, as public servers ban clients that ask more often.
const (
	ntpInterval = 64 * time.Second
	ntpRetry    = 16 * time.Second
)

// NTP posts whether each of the node's time servers gives a usable time.
func NTP(ctx context.Context, board *report.Board) {
	followServers(ctx, board, func(config serverConfig) time.Duration {
		servers := slices.DeleteFunc(slices.Clone(config.timeServers), isClockDevice)
		section := askAll(servers, func(server string) error { return askNTP(ctx, server) })
		board.Post(&agentv1.Report{Ntp: section})
		if slices.ContainsFunc(section.GetServers(), func(s *agentv1.Server) bool { return s.GetError() != "" }) {
			return ntpRetry
		}
		return ntpInterval
	})
}

func askNTP(ctx context.Context, server string) error {
	host, port := splitTimeServer(server)
	// The pod has the host's resolv.conf and hosts file, so names resolve as they do for Talos.
	lookup, cancel := context.WithTimeout(ctx, 3*serverTimeout)
	defer cancel()
	addresses, err := net.DefaultResolver.LookupNetIP(lookup, "ip", host)
	if failure, ok := errors.AsType[*net.DNSError](err); ok && failure.IsNotFound {
		return fmt.Errorf("resolve %s: no such host", host)
	}
	if err != nil {
		return fmt.Errorf("resolve %s: DNS fails", host)
	}
	response, err := ntp.QueryWithOptions(net.JoinHostPort(addresses[0].Unmap().String(), port), ntp.QueryOptions{Timeout: serverTimeout})
	if err != nil {
		return err
	}
	if response.IsKissOfDeath() && response.KissCode == "RATE" {
		return nil // it is there, and Talos's own queries come from the same address
	}
	return response.Validate()
}

func splitTimeServer(server string) (host, port string) {
	host, port, err := net.SplitHostPort(server)
	if err != nil {
		return server, "123"
	}
	return host, port
}

// isClockDevice reports whether a time source is a PTP device, such as /dev/ptp0.
func isClockDevice(server string) bool { return strings.HasPrefix(server, "/") }
