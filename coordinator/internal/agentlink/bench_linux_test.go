//go:build bench

package agentlink

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"os"
	"os/exec"
	"syscall"
	"testing"
	"text/tabwriter"
	"time"

	"github.com/miekg/dns"
	"github.com/siderolabs/talos/pkg/machinery/resources/network"
	"github.com/siderolabs/talos/pkg/machinery/resources/runtime"
	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/furrow-dev/furrow/coordinator/internal/bench"
	"github.com/furrow-dev/furrow/coordinator/internal/pki"
	"github.com/furrow-dev/furrow/coordinator/internal/snapshot"
	"github.com/furrow-dev/furrow/protocol"
)

const (
	exporter       = "prometheus-node-exporter"
	scrapeInterval = 15 * time.Second
	// The targets.
	mostAgentMiB     = 30
	mostAgentPercent = 0.2
)

// The default holds one of Go's forced collections, and the slowest of the agent's own rounds.
var idleWindow = flag.Duration("window", 2*time.Minute, "how long the idle agent is measured")

// idler is a process that is measured.
type idler struct {
	name string
	pid  int
}

// BenchmarkIdleAgent measures the agent's binary beside the node exporter, at the same time. Five agents
// gossip on a bridge, each with a coordinator's stream, and with DNS and NTP servers and a volume to watch.
func BenchmarkIdleAgent(b *testing.B) {
	if os.Getenv(agentVariable) == "" {
		if _, err := exec.LookPath(exporter); err != nil {
			b.Fatalf("install %s, which the agent is measured against: %v", exporter, err)
		}
		command := sandboxed("-test.run=^$", "-test.bench=^BenchmarkIdleAgent$", "-test.benchtime=1x", "-window="+idleWindow.String())
		command.Env = append(os.Environ(), agentVariable+"="+buildAgent(b))
		command.Stdout, command.Stderr = os.Stdout, os.Stderr
		check(b, command.Run())
		return
	}
	v := newVLAN(b)
	idlers := append([]idler{startExporter(b)}, startIdleAgents(b, v)...)
	time.Sleep(scrapeInterval)
	before := make([]bench.Usage, len(idlers))
	for i, p := range idlers {
		before[i] = bench.UsageOf(b, p.pid)
	}
	time.Sleep(*idleWindow)

	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "Idle for %s\tRSS MiB\tpeak MiB\t%% of a core\n", idleWindow)
	var exporterMiB, mib, peak, busiest float64
	for i, p := range idlers {
		now := bench.UsageOf(b, p.pid)
		percent := now.PercentSince(before[i])
		if i == 0 {
			exporterMiB = now.MiB
		} else {
			mib, peak, busiest = max(mib, now.MiB), max(peak, now.PeakMiB), max(busiest, percent)
		}
		fmt.Fprintf(table, "%s\t%.1f\t%.1f\t%.3f\n", p.name, now.MiB, now.PeakMiB, percent)
	}
	check(b, table.Flush())
	bench.Target(mib <= exporterMiB, "idle agent, worst case, RSS: %.1f MiB; target at most the node exporter's %.1f", mib, exporterMiB)
	bench.Target(peak <= mostAgentMiB, "idle agent, worst case, peak RSS: %.1f MiB; target at most %d", peak, mostAgentMiB)
	bench.Target(busiest < mostAgentPercent, "idle agent, worst case, CPU: %.3f%% of a core; target under %.1f%%", busiest, mostAgentPercent)
}

// startExporter runs it with upstream's default collectors, to which Debian's build adds systemd's.
func startExporter(b *testing.B) idler {
	const address = "127.0.0.1:9100"
	loopback, err := netlink.LinkByName("lo")
	check(b, errors.Join(err, netlink.LinkSetUp(loopback)))
	command := exec.Command(exporter, "--web.listen-address="+address, "--no-collector.systemd")
	command.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	check(b, command.Start())
	client := &http.Client{Transport: &http.Transport{}}
	ticker := time.NewTicker(scrapeInterval)
	b.Cleanup(func() { ticker.Stop(); _, _ = command.Process.Kill(), command.Wait() })
	go func() {
		for range ticker.C {
			response, err := client.Get("http://" + address + "/metrics")
			if err == nil {
				_, err = io.Copy(io.Discard, response.Body)
				response.Body.Close()
			}
			if err != nil && b.Context().Err() == nil {
				b.Errorf("scrape: %v", err)
			}
		}
	}()
	return idler{"node exporter, scraped every 15 s", command.Process.Pid}
}

func startIdleAgents(b *testing.B, v *vlan) (idlers []idler) {
	cases := []struct {
		name        string
		pool        int
		talosClosed bool
	}{
		{"agent, the VIP alone", 0, false},
		{"agent, a pool of 11", 11, false},
		{"agent, a pool of 256", 256, false},
		{"agent, Talos API closed", 0, true},
		{"agent, a pool of 256 and Talos API closed", 256, true},
	}
	serveUDP(b, "192.0.2.1:53", answerDNS(dns.RcodeSuccess))
	serveUDP(b, "192.0.2.1:123", answerNTP)
	check(b, errors.Join(os.Mkdir(protocol.VolumeDir+"/data", 0o755), unix.Mount("tmpfs", protocol.VolumeDir+"/data", "tmpfs", 0, "")))
	// The bridge itself answers for the VIP.
	order := Order{GossipKey: pki.NewGossipKey(), Probe: []netip.Addr{ip("192.0.2.1")}}
	hosts := make([]*host, len(cases))
	for i := range cases {
		hosts[i] = v.addHost(10 + i)
		order.Peers = append(order.Peers, Peer{hosts[i].config.Node, hosts[i].config.Address})
	}
	for address := ip("198.51.100.0"); len(order.Probe) < protocol.MaxProbeAddresses; address = address.Next() {
		order.Probe = append(order.Probe, address)
	}
	var settled []func()
	for i, c := range cases {
		h, orders := hosts[i], &Orders{}
		check(b, h.RouteAdd(&netlink.Route{LinkIndex: h.eth0.Attrs().Index, Gw: net.IPv4(192, 0, 2, 1)}))
		check(b, orders.Set(Order{GossipKey: order.GossipKey, Peers: order.Peers, Probe: order.Probe[:1+c.pool]}))
		if !c.talosClosed {
			h.startRunningTalos()
		}
		o := h.run(orders)
		idlers = append(idlers, idler{c.name, h.agent.Pid})
		settled = append(settled, func() {
			o.await("every probe at work", func(a snapshot.Agent) bool {
				r := a.Report
				return len(r.ARP) == 1+c.pool && r.ARP[c.pool].Error == "" && len(r.Peers) == len(cases)-1 && (c.talosClosed || len(r.DNS)+len(r.NTP) == 2)
			})
		})
	}
	for _, await := range settled {
		await()
	}
	return idlers
}

func (h *host) startRunningTalos() {
	resolvers := network.NewResolverStatus(network.NamespaceName, network.ResolverID)
	resolvers.TypedSpec().DNSServers = []netip.Addr{ip("192.0.2.1")}
	timeServers := network.NewTimeServerStatus(network.NamespaceName, network.TimeServerID)
	timeServers.TypedSpec().NTPServers = []string{"time.test"}
	h.startTalos(stage(runtime.MachineStageRunning), resolvers, timeServers, disk("vdb", "extra"), volume("u-data", "/dev/vdb", ""))
}
