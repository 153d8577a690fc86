package api_test

import (
	"context"
	"crypto/tls"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/siderolabs/talos/pkg/machinery/client"
	"github.com/siderolabs/talos/pkg/machinery/config"
	"github.com/siderolabs/talos/pkg/machinery/config/configloader"
	"github.com/siderolabs/talos/pkg/machinery/config/encoder"
	"github.com/siderolabs/talos/pkg/machinery/config/generate"
	"github.com/siderolabs/talos/pkg/machinery/config/generate/secrets"
	configmachine "github.com/siderolabs/talos/pkg/machinery/config/machine"
	"github.com/siderolabs/talos/pkg/machinery/config/types/v1alpha1"
	"github.com/siderolabs/talos/pkg/machinery/role"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/furrow-dev/furrow/e2e/internal/events"
	"github.com/furrow-dev/furrow/e2e/internal/faults"
	"github.com/furrow-dev/furrow/e2e/internal/machine"
	"github.com/furrow-dev/furrow/e2e/internal/talos/api"
	"github.com/furrow-dev/furrow/e2e/internal/talos/etcd"
	"github.com/furrow-dev/furrow/e2e/internal/talos/pki"
	"github.com/furrow-dev/furrow/e2e/internal/talos/system"
)

// cluster is a set of secrets and a lab directory. Its endpoint is on loopback, as are all its nodes.
type cluster struct {
	t      *testing.T
	bundle *secrets.Bundle
	labDir string
	trustd uint16
}

func newCluster(t *testing.T) *cluster {
	t.Parallel()
	// An older contract's service account key is ECDSA, which is quick to make.
	bundle, err := secrets.NewBundle(secrets.NewFixedClock(time.Now().Add(-time.Minute)), config.TalosVersion1_6)
	check(t, err)
	return &cluster{t: t, bundle: bundle, labDir: t.TempDir(), trustd: freeAddress(t).Port()}
}

func (c *cluster) config(kind configmachine.Type, edits ...func(*v1alpha1.MachineConfig)) []byte {
	input, err := generate.NewInput("test", "https://127.0.0.1:6443", "1.34.3", generate.WithSecretsBundle(c.bundle),
		generate.WithVersionContract(config.TalosVersion1_12), generate.WithInstallDisk("/dev/vda"))
	check(c.t, err)
	cfg, err := input.Config(kind)
	check(c.t, err)
	for _, edit := range edits {
		edit(cfg.RawV1Alpha1().MachineConfig)
	}
	data, err := cfg.EncodeBytes(encoder.WithComments(encoder.CommentsDisabled))
	check(c.t, err)
	return data
}

// node is the API over a system in which no program runs. It is its own api.Host.
type node struct {
	*cluster
	*api.Server
	saved chan config.Provider
	stops chan api.Stop
}

func (n *node) SaveConfig(cfg config.Provider) error    { n.saved <- cfg; return nil }
func (n *node) PullImage(context.Context, string) error { return nil }
func (n *node) Stop(request api.Stop)                   { n.stops <- request }

func (n *node) Revert() error   { return nil }
func (n *node) RestartKubelet() {}

func (n *node) PullInstaller(context.Context, string) (machine.Image, error) {
	return machine.Image{}, nil
}

func (c *cluster) node(name string) *node {
	root := c.t.TempDir()
	check(c.t, os.Mkdir(filepath.Join(root, "system"), 0o755))
	check(c.t, os.Symlink(c.labDir, filepath.Join(root, system.LabDir)))
	sys, err := system.New(c.t.Context(), machine.Machine{Name: name, Disks: []machine.Disk{{Device: "vda"}}}, root)
	check(c.t, err)
	sys.Timing.Retry = 20 * time.Millisecond
	sys.Hostname.Set(name)
	sys.Addresses.Set([]netip.Addr{netip.MustParseAddr("192.0.2.10")})
	sys.PastAddresses.Set(sys.Addresses.Get())

	n := &node{cluster: c, saved: make(chan config.Provider, 8), stops: make(chan api.Stop, 8)}
	n.Server = &api.Server{System: sys, Host: n, Etcd: etcd.New(sys, n.PullImage), Address: freeAddress(c.t), TrustdPort: c.trustd}
	return n
}

// configured starts apid, and leaves it to the test to wait for it.
func (c *cluster) configured(name string, data []byte) *node {
	n := c.node(name)
	cfg, err := configloader.NewFromBytes(data)
	check(c.t, err)
	n.System.Config.Set(cfg)
	n.start(n.RunAPID)
	return n
}

func (c *cluster) controlPlane(name string) *node {
	n := c.configured(name, c.config(configmachine.TypeControlPlane))
	n.awaitPort()
	return n
}

func (n *node) start(loop func(context.Context)) {
	n.t.Cleanup(system.Start(context.Background(), loop))
}

func (n *node) portOpen() bool { return system.Reachable(n.t.Context(), n.Address.String()) == nil }

func (n *node) awaitPort() { eventually(n.t, "the port opens", n.portOpen) }

func (n *node) dial(settings *tls.Config) *client.Client {
	talos, err := client.New(n.t.Context(), client.WithTLSConfig(settings), client.WithEndpoints(n.Address.String()))
	check(n.t, err)
	n.t.Cleanup(func() { talos.Close() })
	return talos
}

func (n *node) credentials(as role.Role) *tls.Config {
	pair, err := n.bundle.GenerateTalosAPIClientCertificate(role.MakeSet(as))
	check(n.t, err)
	certificate, err := tls.X509KeyPair(pair.Crt, pair.Key)
	check(n.t, err)
	return &tls.Config{Certificates: []tls.Certificate{certificate}, RootCAs: pki.Pool(n.bundle.Certs.OS.Crt), ServerName: n.System.Machine.Name}
}

func (n *node) as(as role.Role) *client.Client { return n.dial(n.credentials(as)) }

func (n *node) fault(text string) {
	fault, err := faults.Parse(text)
	check(n.t, err)
	check(n.t, n.System.Board.Add(fault))
	n.System.Faults.Set(n.System.Board.Active())
}

func (c *cluster) logged(name string) bool {
	all, err := events.Read(c.labDir)
	check(c.t, err)
	return slices.ContainsFunc(all, func(event events.Event) bool { return event.Name == name })
}

func freeAddress(t *testing.T) netip.AddrPort {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	defer listener.Close()
	return netip.MustParseAddrPort(listener.Addr().String())
}

func eventually(t *testing.T, what string, met func() bool) {
	t.Helper()
	for deadline := time.Now().Add(20 * time.Second); !met(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("timed out before %s", what)
		}
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantStatus(t *testing.T, what string, err error, code codes.Code, message string) {
	t.Helper()
	if status.Code(err) != code || (err != nil && !strings.Contains(err.Error(), message)) {
		t.Errorf("%s: got %v, want %s %q", what, err, code, message)
	}
}

func failure[T any](_ T, err error) error { return err }
