// Package etcd runs a control plane's etcd member as Talos does: it waits to be bootstrapped or to
// join as a learner, and promotes itself.
package etcd

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"strings"
	"sync"

	"github.com/siderolabs/talos/pkg/machinery/constants"
	etcdres "github.com/siderolabs/talos/pkg/machinery/resources/etcd"

	"github.com/furrow-dev/furrow/e2e/internal/talos/system"
)

// ProgramName is the name under which the stand-in's binary is etcd.
const ProgramName = "etcd"

const controller = "etcd.SpecController"

// ErrNotEmpty is why a member that has data cannot be bootstrapped.
var ErrNotEmpty = errors.New("etcd data directory is not empty")

// Start says how a member with no data is to begin. The zero value joins a cluster.
type Start struct {
	Bootstrap, Recover, SkipHashCheck bool
}

// Member is the node's etcd.
type Member struct {
	sys     *system.System
	pull    func(ctx context.Context, image string) error
	started *system.Value[Start]

	pkiMu sync.Mutex

	mu   sync.Mutex
	ctx  context.Context
	stop func()
}

// New returns a member that is not yet running. It calls pull for its image.
func New(sys *system.System, pull func(ctx context.Context, image string) error) *Member {
	return &Member{sys: sys, pull: pull, started: system.NewValue[Start](sys), stop: func() {}}
}

// Run runs the etcd service until ctx ends.
func (m *Member) Run(ctx context.Context) {
	m.mu.Lock()
	m.ctx = ctx
	m.restartLocked(Start{Bootstrap: m.started.Get().Bootstrap || m.sys.Config.Get().Machine().Type().String() == "init"})
	m.mu.Unlock()

	system.Follow(ctx, m.sys, m.identity, func(_ context.Context, id identity) { m.sys.Logs.Report("etcd.PKIController", m.writePKI(id)) })
	m.Stop()
}

// Stop ends the service.
func (m *Member) Stop() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.stop()
}

// Bootstrapped reports whether Bootstrap was accepted during this boot.
func (m *Member) Bootstrapped() bool { return m.started.Get().Bootstrap }

// HasData reports whether the data directory holds anything.
func (m *Member) HasData() bool {
	entries, _ := os.ReadDir(m.sys.Path(constants.EtcdDataPath)) // no directory is no data
	return len(entries) > 0
}

// Bootstrap restarts the service as a new cluster and returns at once. It asks no other node.
func (m *Member) Bootstrap(start Start) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.stop(); m.HasData() {
		m.restartLocked(Start{})
		return ErrNotEmpty
	}
	m.sys.Service("etcd").Set(system.Finished, "Bootstrap requested")
	m.recordBootstrap(start)
	m.restartLocked(start)
	return nil
}

func (m *Member) restartLocked(start Start) {
	m.started.Set(start)
	if m.ctx != nil {
		m.stop = system.Start(m.ctx, func(ctx context.Context) { m.serve(ctx, start) })
	}
}

func (m *Member) serve(ctx context.Context, start Start) {
	service := m.sys.Service("etcd")
	spec := system.Condition{Description: "etcd spec", Met: func() bool { return len(m.advertised()) > 0 }}
	if !service.WaitFor(ctx, m.sys.ServiceUp("cri"), m.sys.TimeSync(), m.sys.Network(), spec) {
		return
	}
	flags, learner, err := m.prepare(ctx, start)
	if ctx.Err() != nil {
		return
	}
	if err != nil {
		service.Set(system.Failed, "Failed to run pre stage: %v", err)
		return
	}
	defer system.Start(ctx, func(ctx context.Context) { m.promote(ctx, learner) }, m.followAddress)()
	defer m.sys.Resources.Remove(etcdres.NewMember(etcdres.NamespaceName, etcdres.LocalMemberID))

	timing := m.sys.Timing
	service.Supervise(ctx, system.Process{
		Command: system.Command{
			Path: "/proc/self/exe", Env: m.sys.Environment(),
			Args: append([]string{ProgramName}, system.Flags(flags, m.sys.Config.Get().Cluster().Etcd().ExtraArgs())...),
		},
		Health: system.Health{Check: m.checkQuorum, First: timing.EtcdFirstCheck, Failing: timing.EtcdRecovery, Passing: timing.EtcdCheck},
	})
}

// prepare returns etcd's flags, and the member's ID if it has just been added as a learner.
func (m *Member) prepare(ctx context.Context, start Start) (flags map[string]string, learner uint64, err error) {
	id, _ := m.identity()
	if err := errors.Join(os.MkdirAll(m.sys.Path(constants.EtcdDataPath), 0o700), m.writePKI(id)); err != nil {
		return nil, 0, err
	}
	if err := m.pull(ctx, m.sys.Config.Get().Cluster().Etcd().Image()); err != nil {
		return nil, 0, err
	}
	if start.Recover {
		if err := m.restore(start.SkipHashCheck); err != nil {
			return nil, 0, err
		}
	}
	flags = m.flags()
	switch {
	case m.HasData():
	case start.Bootstrap:
		flags["initial-cluster-state"], flags["initial-cluster"] = "new", m.aloneCluster()
	default:
		flags["initial-cluster-state"] = "existing"
		if flags["initial-cluster"], learner, err = m.join(ctx); err != nil {
			return nil, 0, fmt.Errorf("failed to build initial etcd cluster: %w", err)
		}
	}
	return flags, learner, nil
}

func (m *Member) flags() map[string]string {
	peers, clients := []netip.Addr{netip.IPv4Unspecified()}, []netip.Addr{netip.IPv4Unspecified()}
	if subnets := m.sys.Config.Get().Cluster().Etcd().ListenSubnets(); len(subnets) > 0 {
		peers = m.sys.SelectAddresses(subnets)
		clients = append([]netip.Addr{loopback()}, peers...)
	}
	join := func(addresses []netip.Addr, port uint16) string { return strings.Join(urls(addresses, port), ",") }
	return map[string]string{
		"name": m.sys.NodeName(), "data-dir": constants.EtcdDataPath,
		"listen-peer-urls": join(peers, constants.EtcdPeerPort), "listen-client-urls": join(clients, constants.EtcdClientPort),
		"initial-advertise-peer-urls": strings.Join(m.peerURLs(), ","),
		"advertise-client-urls":       join(m.advertised(), constants.EtcdClientPort),

		"client-cert-auth": "true", "trusted-ca-file": constants.EtcdCACert, "cert-file": constants.EtcdCert, "key-file": constants.EtcdKey,
		"peer-client-cert-auth": "true", "peer-trusted-ca-file": constants.EtcdCACert,
		"peer-cert-file": constants.EtcdPeerCert, "peer-key-file": constants.EtcdPeerKey,
		"watch-progress-notify-interval": "5s",

		// The lab's own: its nodes share a few cores and one disk.
		"heartbeat-interval": "250", "election-timeout": "2500", "unsafe-no-fsync": "true", "enable-grpc-gateway": "false",
	}
}

// advertised is every address in advertisedSubnets or, without those, the node's first.
func (m *Member) advertised() []netip.Addr {
	subnets := m.sys.Config.Get().Cluster().Etcd().AdvertisedSubnets()
	addresses := m.sys.SelectAddresses(subnets)
	if len(subnets) == 0 && len(addresses) > 0 {
		return addresses[:1]
	}
	return addresses
}

func (m *Member) peerURLs() []string { return urls(m.advertised(), constants.EtcdPeerPort) }

func (m *Member) aloneCluster() string {
	prefix := m.sys.NodeName() + "="
	return prefix + strings.Join(m.peerURLs(), ","+prefix)
}

func urls(addresses []netip.Addr, port uint16) []string {
	var all []string
	for _, address := range addresses {
		all = append(all, "https://"+netip.AddrPortFrom(address, port).String())
	}
	return all
}

func loopback() netip.Addr { return netip.AddrFrom4([4]byte{127, 0, 0, 1}) }
