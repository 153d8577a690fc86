// Package incluster is the coordinator that runs on every control plane. Each one serves Furrow's
// images; the elected leader runs the loop, as a standby until Harvester's Lease names the cluster.
package incluster

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"path/filepath"
	"sync/atomic"
	"time"

	"k8s.io/client-go/rest"

	"github.com/furrow-dev/furrow/coordinator/internal/images"
	"github.com/furrow-dev/furrow/coordinator/internal/kube"
	"github.com/furrow-dev/furrow/coordinator/internal/record"
	"github.com/furrow-dev/furrow/coordinator/internal/resource"
	"github.com/furrow-dev/furrow/coordinator/internal/situation"
	"github.com/furrow-dev/furrow/coordinator/internal/status"
	"github.com/furrow-dev/furrow/coordinator/internal/web"
)

const retryInterval = time.Second

// Options says where a coordinator runs.
type Options struct {
	Cluster     string
	NodeName    string
	NodeAddress netip.Addr
	// StateDir is on the node's disk.
	StateDir string
	// ImagesFrom is a registry to try, after the other control planes', for images that the node lacks.
	ImagesFrom string
	// DeployedAt is the Lease's epoch when the pod was deployed.
	DeployedAt int64
	Log        *slog.Logger
}

type coordinator struct {
	Options
	resource resource.Cluster
	feed     *status.Feed
	// notReady says why, or is "".
	notReady      atomic.Pointer[string]
	controlPlanes atomic.Pointer[[]netip.Addr]
	// madeWayFor is the step for which it last gave up the lead.
	madeWayFor string
}

// Serve runs the coordinator until ctx ends.
func Serve(ctx context.Context, options Options) error {
	SpareMemory()
	config, err := rest.InClusterConfig()
	if err != nil {
		return fmt.Errorf("`furrow serve` runs in the pod that `furrow up` deploys: %w", err)
	}
	c := &coordinator{Options: options, feed: status.NewFeed()}
	c.notReady.Store(new("the record is not loaded"))
	c.controlPlanes.Store(&[]netip.Addr{options.NodeAddress})
	client, err := kube.FromConfig(config, func() []netip.Addr { return *c.controlPlanes.Load() })
	if err != nil {
		return err
	}
	c.resource = resource.Cluster{Kube: client, Name: options.Cluster}

	servers := &web.Servers{Log: options.Log}
	defer servers.Close()
	listener, err := c.listen(situation.ClusterMetricsPort)
	if err != nil {
		return err
	}
	servers.Serve(listener, nil, web.Handler(c.feed, func() string { return *c.notReady.Load() }))

	r, secrets, err := c.load(ctx)
	if err != nil {
		return err
	}
	store, err := images.Open(filepath.Join(options.StateDir, "images"))
	if err != nil {
		return err
	}
	if err := c.serveTLS(servers, secrets, store); err != nil {
		return err
	}
	go c.copyImages(ctx, store, r, secrets)
	return c.campaign(ctx)
}

func (c *coordinator) listen(port uint16) (net.Listener, error) {
	return net.Listen("tcp", netip.AddrPortFrom(c.NodeAddress, port).String())
}

func (c *coordinator) serveTLS(servers *web.Servers, secrets record.Secrets, store *images.Store) error {
	address := func() netip.Addr { return c.NodeAddress }
	registry, err := c.listen(situation.ClusterRegistryPort)
	if err != nil {
		return err
	}
	servers.Serve(registry, web.TLS(secrets.Authority, address), store.Handler(func(netip.Addr) {}))

	state, err := c.listen(situation.ClusterStatePort)
	if err != nil {
		return err
	}
	mutual := web.TLS(secrets.Authority, address)
	secrets.Authority.RequireCoordinator(mutual)
	servers.Serve(state, mutual, status.StreamHandler(c.feed))
	return nil
}

// load waits for the record, and learns the other control planes from it.
func (c *coordinator) load(ctx context.Context) (r record.Record, secrets record.Secrets, err error) {
	retry(ctx, c.Log, "load the record", func(ctx context.Context) error {
		r, secrets, err = c.resource.Load(ctx)
		if newer := new(record.NewerFormatError); errors.As(err, &newer) {
			return nil
		}
		return err
	})
	if err != nil {
		return r, secrets, err
	}
	c.follow(r)
	return r, secrets, nil
}

// follow keeps the API client on the control planes that stay, with this node's own first.
func (c *coordinator) follow(r record.Record) {
	addresses := r.ControlPlaneAddresses()
	own, recorded := r.Nodes[c.NodeName]
	if leaving := own.Replacing != "" || own.RemovalApproved; !recorded || !leaving {
		addresses = append([]netip.Addr{c.NodeAddress}, addresses...)
	}
	c.controlPlanes.Store(&addresses)
}

// copyImages puts the recorded images on this node's disk. Only then is the pod ready, so that the
// workstation is not let go while it has the only copy.
func (c *coordinator) copyImages(ctx context.Context, store *images.Store, r record.Record, secrets record.Secrets) {
	c.notReady.Store(new("the images are not copied"))
	var sources []string
	for _, address := range r.ControlPlaneAddresses() {
		if address != c.NodeAddress {
			sources = append(sources, situation.ClusterRegistry(address))
		}
	}
	if c.ImagesFrom != "" {
		sources = append(sources, c.ImagesFrom)
	}
	for name, digest := range map[string]string{images.Agent: r.Images.Agent, images.Coordinator: r.Images.Coordinator} {
		if r.Spec.Images.Registry == "" && !store.Has(digest) {
			retry(ctx, c.Log, "copy image "+name, func(ctx context.Context) error {
				return store.Copy(ctx, sources, secrets.Authority.CertPEM, name, digest)
			})
		}
	}
	c.notReady.Store(new(""))
}

// retry calls try until it succeeds or ctx ends, and logs each new error.
func retry(ctx context.Context, log *slog.Logger, what string, try func(context.Context) error) {
	const attemptTimeout = 10 * time.Minute
	for last := ""; ; {
		attempt, cancel := context.WithTimeout(ctx, attemptTimeout)
		err := try(attempt)
		cancel()
		if err == nil {
			return
		}
		if err.Error() != last {
			last = err.Error()
			log.Warn(what, "error", err)
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(retryInterval):
		}
	}
}
