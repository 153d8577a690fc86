//go:build linux

package probe

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"time"

	"github.com/miekg/dns"

	"github.com/furrow-dev/furrow/agent/internal/report"
	agentv1 "github.com/furrow-dev/furrow/protocol/furrow/agent/v1"
)

const dnsInterval = 8 * time.Second

// DNS posts whether each of the node's resolvers answers. It asks only for a name that the node
// must resolve anyway, its time server's.
func DNS(ctx context.Context, board *report.Board) {
	followServers(ctx, board, func(config serverConfig) time.Duration {
		name := ""
		for _, server := range config.timeServers {
			if host, _ := splitTimeServer(server); name == "" && isHostname(host) && !isClockDevice(host) {
				name = host
			}
		}
		board.Post(&agentv1.Report{Dns: askAll(config.resolvers, func(resolver string) error {
			return askDNS(ctx, resolver, name)
		})})
		return dnsInterval
	})
}

// askDNS asks for the root when there is no name. A resolver with no way out may rightly refuse
// that, so any reply will do. That a name does not exist is never the resolver's fault.
func askDNS(ctx context.Context, resolver, name string) error {
	reply, err := queryDNS(ctx, resolver, name)
	if err != nil {
		return err
	}
	if name != "" && reply.Rcode != dns.RcodeSuccess && reply.Rcode != dns.RcodeNameError {
		return fmt.Errorf("answers %s for %s", dns.RcodeToString[reply.Rcode], name)
	}
	return nil
}

func queryDNS(ctx context.Context, resolver, name string) (*dns.Msg, error) {
	client := dns.Client{Timeout: serverTimeout}
	reply, _, err := client.ExchangeContext(ctx, new(dns.Msg).SetQuestion(dns.Fqdn(name), dns.TypeA), net.JoinHostPort(resolver, "53"))
	return reply, err
}

func isHostname(host string) bool {
	_, err := netip.ParseAddr(host)
	return err != nil
}
