package etcd

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/netip"
	"path/filepath"
	"time"

	"github.com/siderolabs/talos/pkg/machinery/constants"
	etcdres "github.com/siderolabs/talos/pkg/machinery/resources/etcd"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"

	"github.com/furrow-dev/furrow/e2e/internal/talos/pki"
	"github.com/furrow-dev/furrow/e2e/internal/talos/system"
)

const attemptTimeout = 10 * time.Second

// identity is what the member's certificates are made from.
type identity struct {
	Authority *pki.Pair
	Name      string
	Names     []string
}

func (m *Member) identity() (identity, bool) {
	names := append(m.sys.Names(), "localhost", "127.0.0.1")
	return identity{m.sys.Config.Get().Cluster().Etcd().CA(), m.sys.NodeName(), names}, m.sys.Network().Met()
}

// writePKI gives the member one certificate for both of its ports. etcd rereads it for each handshake.
func (m *Member) writePKI(id identity) error {
	m.pkiMu.Lock()
	defer m.pkiMu.Unlock()
	pair, err := pki.Issue(id.Authority, pki.Subject{CommonName: id.Name, Names: id.Names, Server: true, Client: true})
	if err != nil {
		return err
	}
	return m.sys.WriteFiles(constants.EtcdPKIPath, map[string][]byte{
		filepath.Base(constants.EtcdCACert): id.Authority.Crt,
		filepath.Base(constants.EtcdCert):   pair.Crt, filepath.Base(constants.EtcdKey): pair.Key,
		filepath.Base(constants.EtcdPeerCert): pair.Crt, filepath.Base(constants.EtcdPeerKey): pair.Key,
	})
}

// LocalClient returns a client of this member. With no etcd there, its calls wait for their deadline.
func (m *Member) LocalClient() (*clientv3.Client, error) { return m.client(loopback()) }

// ClusterClient returns a client of the control planes that the node knows of. With discovery on, Talos
// counts the node itself among them from the start, with no service to ask.
func (m *Member) ClusterClient(ctx context.Context) (*clientv3.Client, error) {
	known := m.sys.ControlPlanes(ctx)
	if m.sys.IsControlPlane() && m.sys.Config.Get().Cluster().Discovery().Enabled() {
		known = append(known, m.sys.Addresses.Get()...)
	}
	return m.client(known...)
}

func (m *Member) client(addresses ...netip.Addr) (*clientv3.Client, error) {
	return m.clientOf(urls(addresses, constants.EtcdClientPort))
}

func (m *Member) clientOf(endpoints []string) (*clientv3.Client, error) {
	authority := m.sys.Config.Get().Cluster().Etcd().CA()
	certificate, err := pki.IssueTLS(authority, pki.Subject{CommonName: "talos", Client: true})
	if err != nil {
		return nil, err
	}
	client, err := clientv3.New(clientv3.Config{
		Endpoints: endpoints, Logger: zap.NewNop(),
		TLS: &tls.Config{RootCAs: pki.Pool(authority.Crt), Certificates: []tls.Certificate{*certificate}},
	})
	if err != nil {
		return nil, fmt.Errorf("error building etcd client: %w", err)
	}
	return client, nil
}

// ask makes calls to the member at one address, and fails at once if none listens there.
func (m *Member) ask(ctx context.Context, address netip.Addr, calls func(context.Context, *clientv3.Client) error) error {
	ctx, cancel := context.WithTimeout(ctx, attemptTimeout)
	defer cancel()
	if err := system.Reachable(ctx, netip.AddrPortFrom(address, constants.EtcdClientPort).String()); err != nil {
		return err
	}
	client, err := m.client(address)
	if err != nil {
		return err
	}
	defer client.Close()
	return calls(clientv3.WithRequireLeader(ctx), client)
}

// askAny tries each known control plane until one succeeds.
func (m *Member) askAny(ctx context.Context, calls func(context.Context, *clientv3.Client) error) error {
	err := errors.New("no controlplane endpoints discovered yet")
	var failures []error
	for _, address := range m.sys.ControlPlanes(ctx) {
		if err = m.ask(ctx, address, calls); err == nil {
			return nil
		}
		failures = append(failures, err)
	}
	if len(failures) > 1 {
		return errors.Join(failures...)
	}
	return err
}

// checkQuorum is the health check: a read that needs a quorum, and that a learner refuses.
func (m *Member) checkQuorum(ctx context.Context) error {
	status := etcdres.NewMember(etcdres.NamespaceName, etcdres.LocalMemberID)
	err := m.ask(ctx, loopback(), func(ctx context.Context, client *clientv3.Client) error {
		response, err := client.Get(ctx, "health")
		if err == nil {
			status.TypedSpec().MemberID = etcdres.FormatMemberID(response.Header.MemberId)
		}
		return err
	})
	if err != nil {
		m.sys.Resources.Remove(status)
		return err
	}
	m.sys.Resources.Put(status)
	return nil
}
