package talos

import (
	"context"
	"crypto/tls"
	stdx509 "crypto/x509"
	"net"
	"net/netip"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	cosiapi "github.com/cosi-project/runtime/api/v1alpha1"
	"github.com/cosi-project/runtime/pkg/resource"
	"github.com/cosi-project/runtime/pkg/state"
	"github.com/cosi-project/runtime/pkg/state/impl/inmem"
	"github.com/cosi-project/runtime/pkg/state/impl/namespaced"
	cosiserver "github.com/cosi-project/runtime/pkg/state/protobuf/server"
	"github.com/siderolabs/crypto/x509"
	"github.com/siderolabs/talos/pkg/machinery/api/common"
	machineapi "github.com/siderolabs/talos/pkg/machinery/api/machine"
	"github.com/siderolabs/talos/pkg/machinery/constants"
	"github.com/siderolabs/talos/pkg/machinery/nethelpers"
	"github.com/siderolabs/talos/pkg/machinery/resources/hardware"
	"github.com/siderolabs/talos/pkg/machinery/resources/network"
	"github.com/siderolabs/talos/pkg/machinery/resources/runtime"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"
)

const (
	vmUUID = "00112233-4455-6677-8899-aabbccddeeff"
	vmMAC  = "02:00:00:00:00:0a"
)

func target() Target {
	return Target{Address: netip.MustParseAddr("127.0.0.1"), UUID: vmUUID, MAC: vmMAC, ControlPlane: true}
}

// fakeNode is a Talos API on loopback. It keeps its port throughout, and hangs up while no server runs.
type fakeNode struct {
	machineapi.UnimplementedMachineServiceServer
	t        *testing.T
	state    state.State
	listener net.Listener
	// frozen makes it take calls and never answer.
	frozen atomic.Bool
	// knowsNoPeers makes calls hang that go to etcd by way of the control planes.
	knowsNoPeers atomic.Bool

	mu       sync.Mutex
	incoming chan net.Conn
	server   *grpc.Server
	withheld resource.Type
	fail     error
	applied  []*machineapi.ApplyConfigurationRequest
	acted    []string
	services []*machineapi.ServiceInfo
	members  []*machineapi.EtcdMember
}

// newNode returns the target's node with nothing serving yet, and points the cluster at it.
func newNode(t *testing.T, c *Cluster) *fakeNode {
	n := &fakeNode{t: t, state: state.WrapCore(namespaced.NewState(inmem.Build)), listener: must(net.Listen("tcp", "127.0.0.1:0"))(t)}
	c.port = netip.MustParseAddrPort(n.listener.Addr().String()).Port()
	t.Cleanup(func() {
		n.listener.Close()
		if n.server != nil {
			n.server.Stop()
		}
	})
	go func() {
		for conn, err := n.listener.Accept(); err == nil; conn, err = n.listener.Accept() {
			n.locked(func() {
				if n.incoming == nil {
					conn.Close()
				} else {
					n.incoming <- conn
				}
			})
		}
	}()
	n.identity(vmUUID, vmMAC)
	return n
}

func (n *fakeNode) locked(f func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	f()
}

func (n *fakeNode) set(r resource.Resource) {
	n.t.Helper()
	var err error
	if old, missing := n.state.Get(n.t.Context(), r.Metadata()); missing == nil {
		r.Metadata().SetVersion(old.Metadata().Version())
		err = n.state.Update(n.t.Context(), r)
	} else {
		err = n.state.Create(n.t.Context(), r)
	}
	if err != nil {
		n.t.Fatal(err)
	}
}

func (n *fakeNode) identity(uuid, mac string) {
	system := hardware.NewSystemInformation(hardware.SystemInformationID)
	system.TypedSpec().UUID = uuid
	n.set(system)
	link := network.NewLinkStatus(network.NamespaceName, "enp1s0")
	*link.TypedSpec() = network.LinkStatusSpec{
		Type: nethelpers.LinkEther, HardwareAddr: nethelpers.HardwareAddr(must(net.ParseMAC(mac))(n.t)), LinkState: true, MTU: 1500,
	}
	n.set(link)
}

func (n *fakeNode) stage(stage runtime.MachineStage) {
	machine := runtime.NewMachineStatus()
	machine.TypedSpec().Stage = stage
	n.set(machine)
}

func (n *fakeNode) serveMaintenance() {
	n.stage(runtime.MachineStageMaintenance)
	ca := must(x509.NewSelfSignedCertificateAuthority(x509.Organization("talos")))(n.t)
	n.serve(&tls.Config{Certificates: n.leaf(ca, x509.CommonName(constants.MaintenanceServiceCommonName))})
}

// serveAs serves as a configured node of that cluster.
func (n *fakeNode) serveAs(c *Cluster, options ...x509.Option) {
	n.stage(runtime.MachineStageBooting)
	ca := must(x509.NewCertificateAuthorityFromCertificateAndKey(c.bundle.Certs.OS))(n.t)
	clients := stdx509.NewCertPool()
	clients.AddCert(ca.Crt)
	n.serve(&tls.Config{Certificates: n.leaf(ca, options...), ClientAuth: tls.RequireAndVerifyClientCert, ClientCAs: clients})
}

func (n *fakeNode) leaf(ca *x509.CertificateAuthority, options ...x509.Option) []tls.Certificate {
	options = append([]x509.Option{x509.IPAddresses([]net.IP{net.IPv4(127, 0, 0, 1)}), x509.NotAfter(time.Now().Add(24 * time.Hour))}, options...)
	return []tls.Certificate{*must(x509.NewKeyPair(ca, options...))(n.t).Certificate}
}

func (n *fakeNode) serve(config *tls.Config) {
	n.server = grpc.NewServer(grpc.Creds(credentials.NewTLS(config)), grpc.UnaryInterceptor(
		func(ctx context.Context, request any, _ *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
			if n.frozen.Load() {
				<-ctx.Done()
				return nil, status.FromContextError(ctx.Err()).Err()
			}
			n.mu.Lock()
			defer n.mu.Unlock()
			return handle(ctx, request)
		}))
	machineapi.RegisterMachineServiceServer(n.server, n)
	cosiapi.RegisterStateServer(n.server, cosiserver.NewState(state.Filter(n.state, func(_ context.Context, access state.Access) error {
		if access.ResourceType == n.withheld {
			return status.Error(codes.PermissionDenied, "not authorized")
		}
		return nil
	})))
	incoming := make(chan net.Conn, 16)
	n.locked(func() { n.incoming = incoming })
	go n.server.Serve(handedOver{n, incoming}) //nolint:errcheck // it returns when stopped
}

// handedOver is one server's turn at the node's port.
type handedOver struct {
	node     *fakeNode
	incoming chan net.Conn
}

func (h handedOver) Addr() net.Addr { return h.node.listener.Addr() }

func (h handedOver) Accept() (net.Conn, error) {
	if conn, ok := <-h.incoming; ok {
		return conn, nil
	}
	return nil, net.ErrClosed
}

func (h handedOver) Close() error {
	h.node.locked(func() { h.node.incoming = nil })
	close(h.incoming)
	return nil
}

func (n *fakeNode) ApplyConfiguration(_ context.Context, r *machineapi.ApplyConfigurationRequest) (*machineapi.ApplyConfigurationResponse, error) {
	n.applied = append(n.applied, r)
	return &machineapi.ApplyConfigurationResponse{}, n.fail
}

func (n *fakeNode) Bootstrap(context.Context, *machineapi.BootstrapRequest) (*machineapi.BootstrapResponse, error) {
	n.acted = append(n.acted, "bootstrap")
	return &machineapi.BootstrapResponse{}, n.fail
}

func (n *fakeNode) Reboot(context.Context, *machineapi.RebootRequest) (*machineapi.RebootResponse, error) {
	n.acted = append(n.acted, "reboot")
	return &machineapi.RebootResponse{}, n.fail
}

func (n *fakeNode) ServiceList(context.Context, *emptypb.Empty) (*machineapi.ServiceListResponse, error) {
	return &machineapi.ServiceListResponse{Messages: []*machineapi.ServiceList{{Services: n.services}}}, nil
}

func (n *fakeNode) Upgrade(context.Context, *machineapi.UpgradeRequest) (*machineapi.UpgradeResponse, error) {
	n.acted = append(n.acted, "upgrade")
	return &machineapi.UpgradeResponse{}, nil
}

func (n *fakeNode) EtcdMemberList(ctx context.Context, r *machineapi.EtcdMemberListRequest) (*machineapi.EtcdMemberListResponse, error) {
	if !r.GetQueryLocal() && n.knowsNoPeers.Load() {
		<-ctx.Done()
		return nil, ctx.Err()
	}
	return &machineapi.EtcdMemberListResponse{Messages: []*machineapi.EtcdMembers{{Members: n.members}}}, nil
}

func (n *fakeNode) List(r *machineapi.ListRequest, stream machineapi.MachineService_ListServer) (err error) {
	err = stream.Send(&machineapi.FileInfo{Name: r.GetRoot(), RelativeName: ".", IsDir: true})
	n.locked(func() {
		if len(n.members) > 0 {
			err = stream.Send(&machineapi.FileInfo{Name: r.GetRoot() + "/member", RelativeName: "member", IsDir: true})
		}
	})
	return err
}

// Logs splits its chunks in the middle of lines, as Talos may.
func (n *fakeNode) Logs(r *machineapi.LogsRequest, stream machineapi.MachineService_LogsServer) error {
	for chunk := range strings.SplitSeq("one\ntw|o\n"+r.GetId()+"| three\n", "|") {
		if err := stream.Send(&common.Data{Bytes: []byte(chunk)}); err != nil {
			return err
		}
	}
	return nil
}
