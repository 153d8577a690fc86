package network

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"time"

	"github.com/beevik/ntp"
	"github.com/siderolabs/talos/pkg/machinery/constants"
	"github.com/siderolabs/talos/pkg/machinery/resources/network"
	timeres "github.com/siderolabs/talos/pkg/machinery/resources/time"

	"github.com/furrow-dev/furrow/e2e/internal/faults"
	"github.com/furrow-dev/furrow/e2e/internal/talos/system"
)

const (
	timeController = "time.SyncController"
	queryTimeout   = 2 * time.Second
)

type timeSettings struct {
	Servers     []string
	Resolvers   []netip.Addr
	Online      bool
	Disabled    bool
	BootTimeout time.Duration
}

// syncTime gates on one good SNTP answer. It never sets the clock, which is the real machine's.
func (n *Network) syncTime(ctx context.Context) {
	booted := time.Now()
	status := timeres.StatusSpec{}
	publish := func() {
		resource := timeres.NewStatus()
		*resource.TypedSpec() = status
		n.sys.Resources.Put(resource)
		n.sys.TimeSynced.Set(status.Synced)
	}
	system.Follow(ctx, n.sys, n.timeSettings, func(ctx context.Context, settings timeSettings) {
		servers := network.NewTimeServerStatus(network.NamespaceName, network.TimeServerID)
		servers.TypedSpec().NTPServers = settings.Servers
		n.sys.Resources.Put(servers)
		status.SyncDisabled = settings.Disabled
		status.Synced = status.Synced || settings.Disabled
		if publish(); status.Synced {
			return
		}

		attempts := ctx
		if settings.BootTimeout > 0 {
			var cancel context.CancelFunc
			attempts, cancel = context.WithDeadline(ctx, booted.Add(settings.BootTimeout))
			defer cancel()
		}
		for !settings.Online || !n.queryAny(attempts, settings) {
			if !system.Sleep(attempts, time.Second) {
				break
			}
		}
		if ctx.Err() != nil {
			return
		}
		if n.sys.Faulted(faults.ClockBehind) {
			status.Epoch++
		}
		status.Synced = true
		n.sys.Record("time-synced", "")
		publish()
	})
}

func (n *Network) timeSettings() (timeSettings, bool) {
	settings := timeSettings{Servers: n.lease.Get().TimeServers, Resolvers: n.resolvers(), Online: len(n.sys.Addresses.Get()) > 0}
	if cfg := n.sys.Config.Get(); cfg != nil && cfg.NetworkTimeSyncConfig() != nil {
		sync := cfg.NetworkTimeSyncConfig()
		settings.Disabled, settings.BootTimeout = sync.Disabled(), sync.BootTimeout()
		if len(sync.Servers()) > 0 {
			settings.Servers = sync.Servers()
		}
	}
	if len(settings.Servers) == 0 {
		settings.Servers = []string{constants.DefaultNTPServer}
	}
	return settings, true
}

func (n *Network) queryAny(ctx context.Context, settings timeSettings) bool {
	for _, server := range settings.Servers {
		addresses, err := lookUp(ctx, server, settings.Resolvers)
		if ctx.Err() != nil {
			return false
		}
		if err != nil {
			n.sys.Logs.Error(timeController, fmt.Sprintf("failed looking up %q, ignored", server), err)
		}
		for _, address := range addresses {
			response, err := ntp.QueryWithOptions(address, ntp.QueryOptions{Timeout: queryTimeout})
			if err == nil {
				err = response.Validate()
			}
			if err == nil {
				return true
			}
			n.sys.Logs.Error(timeController, fmt.Sprintf("time query error with server %q", address), err)
		}
	}
	return false
}

// lookUp names its resolvers, because Go rereads resolv.conf only every five seconds.
func lookUp(ctx context.Context, host string, resolvers []netip.Addr) (addresses []string, err error) {
	for _, server := range resolvers {
		resolver := net.Resolver{PreferGo: true, Dial: func(ctx context.Context, network, _ string) (net.Conn, error) {
			return (&net.Dialer{}).DialContext(ctx, network, netip.AddrPortFrom(server, 53).String())
		}}
		attempt, cancel := context.WithTimeout(ctx, queryTimeout)
		addresses, err = resolver.LookupHost(attempt, host)
		cancel()
		if err == nil {
			break
		}
	}
	return addresses, err
}
