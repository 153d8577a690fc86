package agentlink

import (
	"crypto/tls"
	"net"
	"net/netip"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/protobuf/testing/protocmp"

	"github.com/furrow-dev/furrow/coordinator/internal/pki"
	"github.com/furrow-dev/furrow/coordinator/internal/snapshot"
	"github.com/furrow-dev/furrow/protocol"
	agentv1 "github.com/furrow-dev/furrow/protocol/furrow/agent/v1"
)

// fakeAgent does on each stream what a test tells it to.
type fakeAgent struct {
	agentv1.UnimplementedAgentServiceServer
	watch func(agentv1.AgentService_WatchServer)
}

func (f fakeAgent) Watch(stream agentv1.AgentService_WatchServer) error {
	f.watch(stream)
	<-stream.Context().Done()
	return nil
}

func nodeCertificate(t *testing.T, authority pki.Authority, node string, incarnation int) tls.Certificate {
	t.Helper()
	pair, err := authority.NodeCertificate(node, incarnation)
	check(t, err)
	certificate, err := tls.X509KeyPair(pair.CertPEM, pair.KeyPEM)
	check(t, err)
	return certificate
}

// serveAs starts a fake agent, and returns the Config that expects incarnation 1 of cp-0 there.
func serveAs(t *testing.T, authority pki.Authority, certificate tls.Certificate, watch func(agentv1.AgentService_WatchServer)) Config {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	server := grpc.NewServer(grpc.Creds(credentials.NewServerTLSFromCert(&certificate)))
	agentv1.RegisterAgentServiceServer(server, fakeAgent{watch: watch})
	go server.Serve(listener) //nolint:errcheck // it ends with the test
	t.Cleanup(server.Stop)
	address := netip.MustParseAddrPort(listener.Addr().String())
	return Config{Address: address.Addr(), Port: address.Port(), Node: "cp-0", Incarnation: 1, Authority: authority}
}

func serve(t *testing.T, watch func(agentv1.AgentService_WatchServer)) Config {
	t.Helper()
	authority := newAuthority(t)
	return serveAs(t, authority, nodeCertificate(t, authority, "cp-0", 1), watch)
}

func sendVersion(stream agentv1.AgentService_WatchServer, version string) bool {
	return stream.Send(&agentv1.WatchResponse{Report: &agentv1.Report{Build: &agentv1.Build{Version: version}}}) == nil
}

func TestOnlyTheExpectedNodeMayReport(t *testing.T) {
	authority := newAuthority(t)
	registry, err := authority.ServerCertificate(ip("127.0.0.1"))
	check(t, err)
	coordinator, err := authority.CoordinatorCertificate()
	check(t, err)
	for name, certificate := range map[string]tls.Certificate{
		"another node":        nodeCertificate(t, authority, "cp-1", 1),
		"an old incarnation":  nodeCertificate(t, authority, "cp-0", 0),
		"another cluster":     nodeCertificate(t, newAuthority(t), "cp-0", 1),
		"the image registry":  registry,
		"another coordinator": coordinator,
	} {
		t.Run(name, func(t *testing.T) {
			config := serveAs(t, authority, certificate, func(stream agentv1.AgentService_WatchServer) {
				t.Error("a stream was opened")
				sendVersion(stream, "v1")
			})
			if agent := observe(t, config, &Orders{}).await("a refusal", failed); !strings.Contains(agent.Error, "x509") {
				t.Errorf("error = %q, want a certificate error", agent.Error)
			}
		})
	}
}

func TestSilenceDisconnectsAndKeepsTheReport(t *testing.T) {
	t.Parallel()
	var streams atomic.Int32
	config := serve(t, func(stream agentv1.AgentService_WatchServer) {
		if streams.Add(1) == 1 {
			sendVersion(stream, "v1")
		}
	})
	agent := observe(t, config, &Orders{}).await("the silence", failed)
	if !strings.Contains(agent.Error, "silent") || agent.Report.Version != "v1" {
		t.Errorf("got %+v, want silence and the last report", agent)
	}
	if waited := agent.Since.Sub(agent.ReportedAt); waited < silenceLimit {
		t.Errorf("gave up after %v, want %v", waited, silenceLimit)
	}
}

func TestOversizedReportEndsTheStream(t *testing.T) {
	config := serve(t, func(stream agentv1.AgentService_WatchServer) {
		sendVersion(stream, strings.Repeat("x", protocol.MaxMessageBytes))
	})
	if agent := observe(t, config, &Orders{}).await("a refusal", failed); !strings.Contains(agent.Error, "larger than max") {
		t.Errorf("error = %q, want the size limit", agent.Error)
	}
}

func TestFloodIsSlowedAndDelaysNoOtherAgent(t *testing.T) {
	t.Parallel()
	started := time.Now()
	flood := observe(t, serve(t, func(stream agentv1.AgentService_WatchServer) {
		for sendVersion(stream, "flood") {
			continue
		}
	}), &Orders{})
	flood.await("the burst spent", func(snapshot.Agent) bool { return len(flood.all()) > 3*protocol.MessageBurst })

	calm := observe(t, serve(t, func(stream agentv1.AgentService_WatchServer) {
		for range protocol.MessageBurst {
			sendVersion(stream, "calm")
		}
	}), &Orders{})
	calm.await("every message of the other agent", func(snapshot.Agent) bool { return len(calm.all()) >= protocol.MessageBurst })

	published := len(flood.all())
	if limit := 2*protocol.MessageBurst + 1 + int(2*protocol.MessagesPerSecond*time.Since(started).Seconds()); published > limit {
		t.Errorf("the flood was published %d times, want at most %d", published, limit)
	}
}

func TestOrdersReachTheAgent(t *testing.T) {
	received := make(chan *agentv1.Orders, 8)
	config := serve(t, func(stream agentv1.AgentService_WatchServer) {
		sendVersion(stream, "v1")
		for request, err := stream.Recv(); err == nil; request, err = stream.Recv() {
			if request.GetOrders() != nil {
				received <- request.GetOrders()
			}
		}
	})
	orders, key := &Orders{}, pki.NewGossipKey()
	observe(t, config, orders).await("the stream", connected)
	check(t, orders.Set(Order{
		Probe:     []netip.Addr{ip("192.0.2.9")},
		Peers:     []Peer{{"cp-1", ip("192.0.2.11")}, {"cp-0", ip("192.0.2.10")}},
		GossipKey: key,
	}))
	want := &agentv1.Orders{
		ProbeAddresses: []string{"192.0.2.9"},
		Gossip:         &agentv1.Gossip{Address: "127.0.0.1", Key: key, Members: []*agentv1.Member{{Name: "cp-1", Address: "192.0.2.11"}}},
	}
	select {
	case got := <-received:
		if diff := cmp.Diff(want, got, protocmp.Transform()); diff != "" {
			t.Errorf("first orders (-want +got):\n%s", diff)
		}
	case <-time.After(patience):
		t.Fatal("no orders arrived")
	}
}

func TestBadOrderLeavesTheLastInForce(t *testing.T) {
	orders := &Orders{}
	check(t, orders.Set(Order{Probe: []netip.Addr{ip("192.0.2.9")}}))
	_, changed := orders.forNode("cp-0", ip("192.0.2.10"))
	for want, order := range map[string]Order{
		"the limit is 257": {Probe: make([]netip.Addr, protocol.MaxProbeAddresses+1)},
		"IPv4":             {Probe: []netip.Addr{ip("2001:db8::1")}},
		"5 bytes":          {GossipKey: []byte("short")},
		`peer "cp-1"`:      {GossipKey: pki.NewGossipKey(), Peers: []Peer{{Name: "cp-1"}}},
	} {
		if err := orders.Set(order); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Set() = %v, want an error with %q", err, want)
		}
	}
	check(t, orders.Set(Order{Probe: []netip.Addr{ip("192.0.2.9")}}))
	select {
	case <-changed:
		t.Error("the links were told of a change")
	default:
	}
}

func TestUnusableConfigIsAnError(t *testing.T) {
	for name, config := range map[string]Config{
		"no authority": {Node: "cp-0", Address: ip("127.0.0.1")},
		"no address":   {Node: "cp-0", Authority: newAuthority(t)},
	} {
		var agent snapshot.Agent
		if err := Link(t.Context(), config, &Orders{}, func(a snapshot.Agent) { agent = a }); err == nil || agent.Error != err.Error() {
			t.Errorf("%s: Link() = %v and published %q, want the same error", name, err, agent.Error)
		}
	}
}
