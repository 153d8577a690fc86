// Package world connects the engine to Harvester, Talos, the agents and Kubernetes: it runs the
// observers that fill the Snapshot, and carries out the steps' actions.
package world

import (
	"context"
	"net/netip"
	"sync"
	"sync/atomic"

	"github.com/furrow-dev/furrow/coordinator/internal/addons"
	"github.com/furrow-dev/furrow/coordinator/internal/images"
	"github.com/furrow-dev/furrow/coordinator/internal/kube"
	"github.com/furrow-dev/furrow/coordinator/internal/record"
	"github.com/furrow-dev/furrow/coordinator/internal/situation"
	"github.com/furrow-dev/furrow/coordinator/internal/snapshot"
	"github.com/furrow-dev/furrow/coordinator/internal/spec"
	"github.com/furrow-dev/furrow/coordinator/internal/talos"
	"github.com/furrow-dev/furrow/harvester"
)

// Config is what a World is made from.
type Config struct {
	Record  record.Record
	Secrets record.Secrets
	// Files gives the local files that the spec names. When it is nil they are those in Secrets.
	Files spec.Files
	Board *snapshot.Board
	// Side and Identity are this process's on Harvester's Lease.
	Side     harvester.Owner
	Identity string
	// ChartCache is a directory.
	ChartCache string
	// Kube is the in-cluster coordinator's client. When it is nil one is made from the secrets.
	Kube *kube.Client

	// The rest is set only on a workstation that acts.
	Images       *images.Store
	Binaries     images.Binaries
	RegistryPort int
	// RestoreDir holds the snapshot that a restore starts etcd from.
	RestoreDir string
}

// World implements engine.World. Follow must be called from one goroutine.
type World struct {
	Config
	ctx       context.Context
	cancel    context.CancelFunc
	observers sync.WaitGroup

	harvester *harvester.Client
	talos     *talos.Cluster
	installer *addons.Installer
	lease     *leaseKeeper
	pods      renderedPods

	// controlPlanes and coordinators are read by observers when they dial.
	controlPlanes, coordinators atomic.Pointer[[]netip.Addr]
	following                   following

	editsMu sync.Mutex
	edits   map[string]*sync.Mutex
}

// Open starts to observe Harvester. The other observers start as Follow finds something to observe.
func Open(ctx context.Context, config Config) (*World, error) {
	w := &World{Config: config, following: following{nodes: map[string]*nodeWatch{}}, edits: map[string]*sync.Mutex{}}
	if w.Files == nil {
		w.Files = config.Secrets.Files
	}
	addresses := config.Record.ControlPlaneAddresses()
	w.controlPlanes.Store(&addresses)
	w.coordinators.Store(&addresses)

	var err error
	if w.harvester, err = harvester.Connect(config.Secrets.HarvesterKubeconfig, config.Record.Target()); err != nil {
		return nil, err
	}
	w.harvester.UseImage(situation.VMImage(config.Record.Spec))
	if w.talos, err = talos.Open(config.Secrets.Talos, config.Record.Spec); err != nil {
		return nil, err
	}
	if w.Kube == nil {
		if w.Kube, err = KubeClient(w.talos, w.ControlPlanes); err != nil {
			return nil, err
		}
	}
	w.installer = addons.NewInstaller(w.Kube, config.ChartCache)
	w.lease = newLeaseKeeper(w.harvester, config)

	w.ctx, w.cancel = context.WithCancel(ctx)
	w.observers.Go(func() {
		w.harvester.Observe(w.ctx, func(state harvester.State) {
			w.Board.Update(func(s *snapshot.Snapshot) { s.Harvester = state })
		})
	})
	return w, nil
}

// KubeClient makes an admin client that reaches the API on whichever control plane answers.
func KubeClient(cluster *talos.Cluster, controlPlanes func() []netip.Addr) (*kube.Client, error) {
	// The client ignores the kubeconfig's server.
	kubeconfig, err := cluster.Kubeconfig(netip.AddrFrom4([4]byte{127, 0, 0, 1}))
	if err != nil {
		return nil, err
	}
	return kube.New(kubeconfig, controlPlanes)
}

// ControlPlanes lists the control planes' addresses as last followed.
func (w *World) ControlPlanes() []netip.Addr { return *w.controlPlanes.Load() }

// Rest implements engine.World.
func (w *World) Rest() {
	if w.lease.shouldRelease() {
		w.observers.Go(w.lease.release)
	}
}

// Close stops the observers and gives the Lease up.
func (w *World) Close() {
	w.cancel()
	w.lease.release()
	w.observers.Wait()
}
