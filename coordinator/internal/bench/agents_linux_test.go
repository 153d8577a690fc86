//go:build bench

package bench

import (
	"crypto/tls"
	"math/rand/v2"
	"net"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/furrow-dev/furrow/coordinator/internal/agentpod"
	"github.com/furrow-dev/furrow/coordinator/internal/pki"
	"github.com/furrow-dev/furrow/coordinator/internal/snapshot"
	"github.com/furrow-dev/furrow/protocol"
	agentv1 "github.com/furrow-dev/furrow/protocol/furrow/agent/v1"
)

// changeInterval is how often a real agent reads free space, which on a busy node has changed each time.
const changeInterval = 10 * time.Second

// standIn speaks for one node on the real protocol: a recorded report, every peer that it is ordered to
// watch, heartbeats, and a change every changeInterval. A change carries the time at which it was sent
// as the agent's version.
type standIn struct {
	agentv1.UnimplementedAgentServiceServer
	report  snapshot.Report
	started time.Time
	// orders outlast a stream, as a real agent's do.
	orders atomic.Pointer[agentv1.Orders]
}

// startAgent returns the loopback port on which a node's agent listens.
func startAgent(tb testing.TB, authority pki.Authority, node string, report snapshot.Report) uint16 {
	bundle, err := agentpod.NodeBundle(authority, node, 1)
	check(tb, err)
	own, err := protocol.ParseBundle(bundle)
	check(tb, err)
	config := &tls.Config{Certificates: []tls.Certificate{own.Certificate}, SessionTicketsDisabled: true}
	protocol.RequireCoordinator(config, own.Roots)
	server := grpc.NewServer(grpc.Creds(credentials.NewTLS(config)))
	agentv1.RegisterAgentServiceServer(server, &standIn{report: report, started: time.Now()})
	listener, err := net.Listen("tcp4", "127.0.0.1:0")
	check(tb, err)
	go server.Serve(listener) //nolint:errcheck // it ends with the benchmark
	tb.Cleanup(server.Stop)
	return uint16(listener.Addr().(*net.TCPAddr).Port)
}

func (a *standIn) Watch(stream agentv1.AgentService_WatchServer) error {
	ordered := make(chan struct{}, 1)
	go func() {
		for request, err := stream.Recv(); err == nil; request, err = stream.Recv() {
			if request.GetOrders() != nil && a.orders.Swap(request.GetOrders()) == nil {
				ordered <- struct{}{}
			}
		}
	}()
	change := time.NewTimer(rand.N(changeInterval))
	for report := a.whole(); ; {
		if err := stream.Send(&agentv1.WatchResponse{Uptime: durationpb.New(time.Since(a.started)), Report: report}); err != nil {
			return err
		}
		select {
		case <-stream.Context().Done():
			return nil
		case <-ordered:
			report = a.whole()
		case <-time.After(protocol.HeartbeatInterval):
			report = nil
		case <-change.C:
			change.Reset(changeInterval)
			report = &agentv1.Report{Mounts: a.mounts(), Build: &agentv1.Build{Version: strconv.FormatInt(time.Now().UnixNano(), 10)}}
		}
	}
}

func (a *standIn) mounts() *agentv1.Mounts {
	mounts := &agentv1.Mounts{}
	for _, v := range a.report.Volumes {
		mounts.Mounts = append(mounts.Mounts, &agentv1.Mount{
			VolumeId: v.ID, Path: v.MountPath, SizeBytes: v.SizeBytes, FreeBytes: v.FreeBytes - rand.Uint64N(100)<<20, SyncLatency: durationpb.New(v.SyncLatency),
		})
	}
	return mounts
}

func (a *standIn) whole() *agentv1.Report {
	r := a.report
	whole := &agentv1.Report{
		Build: &agentv1.Build{Version: r.Version}, Mounts: a.mounts(), Network: &agentv1.Network{}, Arp: &agentv1.Arp{}, Peers: &agentv1.Peers{}, Paths: &agentv1.Paths{},
		Talos: &agentv1.Talos{Stage: r.Stage, TimeSynced: r.TimeSynced, Resolvers: r.Resolvers, TimeServers: r.TimeServers},
		Dns:   &agentv1.Servers{Servers: []*agentv1.Server{{Address: r.Resolvers[0]}}},
		Ntp:   &agentv1.Servers{Servers: []*agentv1.Server{{Address: r.TimeServers[0]}}},
	}
	for name, s := range r.Services {
		whole.Talos.Services = append(whole.Talos.Services, &agentv1.Service{Name: name, State: s.State, Healthy: s.Healthy, LastEvent: s.LastEvent})
	}
	for _, v := range r.Volumes {
		whole.Talos.Volumes = append(whole.Talos.Volumes, &agentv1.Volume{Id: v.ID, Phase: v.Phase, Device: v.Device, DiskSerial: v.DiskSerial, OnSystemDisk: v.OnSystemDisk})
	}
	for _, l := range r.Links {
		link := &agentv1.Link{Name: l.Name, Mac: l.MAC, Up: l.Up, Mtu: uint32(l.MTU)}
		for _, prefix := range l.Addresses {
			link.Prefixes = append(link.Prefixes, prefix.String())
		}
		whole.Network.Links = append(whole.Network.Links, link)
	}
	for _, route := range r.Routes {
		whole.Network.Routes = append(whole.Network.Routes, &agentv1.Route{Destination: route.Destination.String(), Gateway: route.Gateway.String(), Link: route.Link})
	}
	for _, probe := range r.ARP {
		whole.Arp.Probes = append(whole.Arp.Probes, &agentv1.ArpProbe{Address: probe.Address.String(), Macs: probe.MACs})
	}
	const mostPaths = 8
	for i, member := range a.orders.Load().GetGossip().GetMembers() {
		whole.Peers.Peers = append(whole.Peers.Peers, &agentv1.Peer{Name: member.GetName(), Alive: true})
		if i < mostPaths {
			whole.Paths.Paths = append(whole.Paths.Paths, &agentv1.Path{Peer: member.GetName(), Mtu: 1500})
		}
	}
	return whole
}
