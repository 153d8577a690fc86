package agentlink

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/netip"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	cosi "github.com/cosi-project/runtime/api/v1alpha1"
	"github.com/cosi-project/runtime/pkg/resource"
	"github.com/cosi-project/runtime/pkg/state"
	"github.com/cosi-project/runtime/pkg/state/impl/inmem"
	"github.com/cosi-project/runtime/pkg/state/impl/namespaced"
	cosiserver "github.com/cosi-project/runtime/pkg/state/protobuf/server"
	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/miekg/dns"
	"github.com/siderolabs/crypto/x509"
	"github.com/siderolabs/talos/pkg/machinery/api/machine"
	"github.com/siderolabs/talos/pkg/machinery/resources/block"
	"github.com/siderolabs/talos/pkg/machinery/resources/network"
	"github.com/siderolabs/talos/pkg/machinery/resources/runtime"
	talostime "github.com/siderolabs/talos/pkg/machinery/resources/time"
	"github.com/siderolabs/talos/pkg/machinery/resources/v1alpha1"
	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/furrow-dev/furrow/coordinator/internal/snapshot"
	"github.com/furrow-dev/furrow/protocol"
)

// fakeTalos serves Talos's own resource types from COSI's own server.
type fakeTalos struct {
	machine.UnimplementedMachineServiceServer
	t       testing.TB
	server  *grpc.Server
	state   state.State
	kubelet atomic.Pointer[machine.ServiceInfo]
	events  chan struct{}
}

func (h *host) startTalos(resources ...resource.Resource) *fakeTalos {
	pair, err := x509.NewKeyPair(h.talosCA, x509.DNSNames([]string{h.config.Node}), x509.NotBefore(time.Now().Add(-time.Hour)))
	check(h.t, err)
	own, err := protocol.ParseBundle(protocol.Bundle(pair.CrtPEM, h.talosCA.CrtPEM, pair.KeyPEM))
	check(h.t, err)
	config := &tls.Config{Certificates: []tls.Certificate{own.Certificate}, ClientCAs: own.Roots, ClientAuth: tls.RequireAndVerifyClientCert}
	f := &fakeTalos{
		t: h.t, server: grpc.NewServer(grpc.Creds(credentials.NewTLS(config))),
		state: state.WrapCore(namespaced.NewState(inmem.Build)), events: make(chan struct{}, 1),
	}
	f.kubelet.Store(&machine.ServiceInfo{Id: "kubelet", State: "Waiting"})
	for _, r := range resources {
		f.put(r)
	}
	cosi.RegisterStateServer(f.server, cosiserver.NewState(f.state))
	machine.RegisterMachineServiceServer(f.server, f)
	h.inside(func() error {
		listener, err := net.Listen("tcp4", "127.0.0.1:50000")
		if err == nil {
			go f.server.Serve(listener) //nolint:errcheck // it ends with the test
		}
		return err
	})
	h.t.Cleanup(f.server.Stop)
	return f
}

func (f *fakeTalos) put(r resource.Resource) {
	old, err := f.state.Get(f.t.Context(), r.Metadata())
	if err != nil {
		check(f.t, f.state.Create(f.t.Context(), r))
		return
	}
	r.Metadata().SetVersion(old.Metadata().Version())
	check(f.t, f.state.Update(f.t.Context(), r))
}

func (f *fakeTalos) ServiceList(context.Context, *emptypb.Empty) (*machine.ServiceListResponse, error) {
	return &machine.ServiceListResponse{Messages: []*machine.ServiceList{{Services: []*machine.ServiceInfo{f.kubelet.Load()}}}}, nil
}

func (f *fakeTalos) Events(_ *machine.EventsRequest, stream machine.MachineService_EventsServer) error {
	for {
		select {
		case <-stream.Context().Done():
			return nil
		case <-f.events:
			if err := stream.Send(&machine.Event{}); err != nil {
				return err
			}
		}
	}
}

func stage(stage runtime.MachineStage) resource.Resource {
	r := runtime.NewMachineStatus()
	r.TypedSpec().Stage = stage
	return r
}

func testTalos(t *testing.T, v *vlan) {
	h := v.addHost(10)
	o := h.run(&Orders{})
	closed := func(a snapshot.Agent) bool {
		return strings.Contains(a.Report.TalosError, "refused") && a.Report.Stage == "" && len(a.Report.Services) == 0
	}
	if agent := o.await("a closed Talos API", closed); !agent.Report.Holds(h.config.Address) {
		t.Errorf("links = %+v, want them known without Talos", agent.Report.Links)
	}

	talos := h.startTalos(stage(runtime.MachineStageBooting))
	o.await("booting", func(a snapshot.Agent) bool {
		r := a.Report
		return r.TalosError == "" && r.Stage == "booting" && !r.TimeSynced && r.Services["kubelet"].State == "Waiting"
	})

	synced := talostime.NewStatus()
	synced.TypedSpec().Synced = true
	talos.put(synced)
	talos.kubelet.Store(&machine.ServiceInfo{Id: "kubelet", State: "Running", Health: &machine.ServiceHealth{Healthy: true}})
	talos.put(v1alpha1.NewService("kubelet"))
	o.await("time and kubelet", func(a snapshot.Agent) bool {
		return a.Report.TimeSynced && a.Report.Services["kubelet"] == snapshot.Service{State: "Running", Healthy: true}
	})

	talos.kubelet.Store(&machine.ServiceInfo{Id: "kubelet", State: "Failed", Events: &machine.ServiceEvents{
		Events: []*machine.ServiceEvent{{Msg: "started"}, {Msg: "exit 1"}},
	}})
	talos.events <- struct{}{}
	o.await("a state that only events tell", func(a snapshot.Agent) bool {
		return a.Report.Services["kubelet"] == snapshot.Service{State: "Failed", LastEvent: "exit 1"}
	})

	talos.put(stage(runtime.MachineStageShuttingDown))
	o.await("the next stage", func(a snapshot.Agent) bool { return a.Report.Stage == runtime.MachineStageShuttingDown.String() })
	talos.server.Stop()
	o.await("Talos's facts forgotten", closed)
}

func volume(id, partition, disk string) resource.Resource {
	r := block.NewVolumeStatus(block.NamespaceName, id)
	*r.TypedSpec() = block.VolumeStatusSpec{Phase: block.VolumePhaseReady, Location: partition, ParentLocation: disk}
	return r
}

func disk(id, serial string) resource.Resource {
	r := block.NewDisk(block.NamespaceName, id)
	*r.TypedSpec() = block.DiskSpec{DevPath: "/dev/" + id, Serial: serial}
	return r
}

func testVolumes(t *testing.T, v *vlan) {
	const dir = protocol.VolumeDir + "/data"
	system := block.NewSystemDisk(block.NamespaceName, block.SystemDiskID)
	system.TypedSpec().DevPath = "/dev/vda"
	h := v.addHost(10)
	talos := h.startTalos(system, disk("vda", "root"), disk("vdb", "extra"),
		volume("EPHEMERAL", "/dev/vda4", "/dev/vda"), volume("META", "/dev/vda2", "/dev/vda"), volume("u-data", "/dev/vdb", ""))
	check(t, os.Mkdir(dir, 0o755))
	o := h.run(&Orders{})
	data := func(condition func(snapshot.Volume) bool) func(snapshot.Agent) bool {
		return func(a snapshot.Agent) bool {
			volume, ok := a.Report.Volume("u-data")
			return ok && condition(volume)
		}
	}

	got := o.await("the volumes", data(func(snapshot.Volume) bool { return true })).Report.Volumes
	want := []snapshot.Volume{
		{ID: "EPHEMERAL", Phase: "ready", Device: "/dev/vda4", DiskSerial: "root", OnSystemDisk: true, MountPath: "/var"},
		{ID: "u-data", Phase: "ready", Device: "/dev/vdb", DiskSerial: "extra"},
	}
	if diff := cmp.Diff(want, got, cmpopts.IgnoreFields(snapshot.Volume{}, "SizeBytes", "FreeBytes", "SyncLatency")); diff != "" {
		t.Errorf("volumes (-want +got):\n%s", diff)
	}

	check(t, unix.Mount("tmpfs", dir, "tmpfs", 0, "size=8m"))
	o.await("the mount", data(func(v snapshot.Volume) bool {
		return v.MountPath == dir && !v.ReadOnly && v.SizeBytes == 8<<20 && v.FreeBytes > 6<<20 && v.SyncLatency > 0
	}))
	if entries, err := os.ReadDir(dir); err != nil || len(entries) > 0 {
		t.Errorf("the volume holds %v (%v), want nothing left behind", entries, err)
	}
	check(t, errors.Join(os.WriteFile(dir+"/big", make([]byte, 8<<20), 0o600), unix.Mount("", dir, "", unix.MS_REMOUNT|unix.MS_RDONLY, "")))
	o.await("full and read-only", data(func(v snapshot.Volume) bool { return v.ReadOnly && v.FreeBytes == 0 }))
	check(t, unix.Unmount(dir, unix.MNT_DETACH))
	o.await("the unmount", data(func(v snapshot.Volume) bool { return v.MountPath == "" && v.Phase == "ready" }))
	check(t, talos.state.Destroy(t.Context(), volume("u-data", "", "").Metadata()))
	o.await("the volume gone", func(a snapshot.Agent) bool { return len(a.Report.Volumes) == 1 })
}

// serveUDP answers each datagram to the address.
func serveUDP(t testing.TB, address string, answer func(request []byte) []byte) {
	conn, err := net.ListenPacket("udp4", address)
	check(t, err)
	t.Cleanup(func() { conn.Close() })
	go func() {
		buffer := make([]byte, 1500)
		for length, from, err := conn.ReadFrom(buffer); err == nil; length, from, err = conn.ReadFrom(buffer) {
			_, _ = conn.WriteTo(answer(buffer[:length]), from)
		}
	}()
}

func answerDNS(rcode int) func([]byte) []byte {
	return func(request []byte) []byte {
		var query dns.Msg
		if query.Unpack(request) != nil {
			return nil
		}
		reply := new(dns.Msg).SetRcode(&query, rcode)
		reply.RecursionAvailable = true
		if question := query.Question[0]; question.Name == "time.test." && question.Qtype == dns.TypeA && rcode == dns.RcodeSuccess {
			header := dns.RR_Header{Name: question.Name, Rrtype: dns.TypeA, Class: dns.ClassINET}
			reply.Answer = []dns.RR{&dns.A{Hdr: header, A: net.IPv4(192, 0, 2, 1)}}
		}
		packed, _ := reply.Pack()
		return packed
	}
}

// answerNTP is a stratum 2 server that agrees with the client about the time.
func answerNTP(request []byte) []byte {
	reply := make([]byte, 48)
	reply[0], reply[1] = 4<<3|4, 2
	for _, timestamp := range []int{16, 24, 32, 40} {
		copy(reply[timestamp:], request[40:48])
	}
	return reply
}

func testServers(t *testing.T, v *vlan) {
	check(t, netlink.AddrAdd(v.bridge, address(t, "192.0.2.2/24")))
	check(t, netlink.AddrAdd(v.bridge, address(t, "192.0.2.3/24")))
	serveUDP(t, "192.0.2.1:53", answerDNS(dns.RcodeSuccess))
	serveUDP(t, "192.0.2.2:53", answerDNS(dns.RcodeServerFailure))
	serveUDP(t, "192.0.2.1:123", answerNTP)
	resolvers := network.NewResolverStatus(network.NamespaceName, network.ResolverID)
	resolvers.TypedSpec().DNSServers = []netip.Addr{ip("192.0.2.1"), ip("192.0.2.2"), ip("192.0.2.3")}
	timeServers := network.NewTimeServerStatus(network.NamespaceName, network.TimeServerID)
	timeServers.TypedSpec().NTPServers = []string{"/dev/ptp0", "time.test", "typo.test", "192.0.2.3"}
	h := v.addHost(10)
	h.startTalos(resolvers, timeServers)

	report := h.run(&Orders{}).await("both probes", func(a snapshot.Agent) bool { return len(a.Report.DNS) > 0 && len(a.Report.NTP) > 0 }).Report
	want := [][]snapshot.Probe{{
		{Server: "192.0.2.1"},
		{Server: "192.0.2.2", Error: "answers SERVFAIL for time.test"},
		{Server: "192.0.2.3", Error: "connection refused"},
	}, {
		{Server: "time.test"},
		{Server: "typo.test", Error: "resolve typo.test: no such host"},
		{Server: "192.0.2.3", Error: "connection refused"},
	}}
	if diff := cmp.Diff(want, [][]snapshot.Probe{report.DNS, report.NTP}); diff != "" {
		t.Errorf("DNS and NTP (-want +got):\n%s", diff)
	}
}
