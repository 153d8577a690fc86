package verify

import (
	"context"
	"errors"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"github.com/furrow-dev/furrow/coordinator/internal/addons"
	"github.com/furrow-dev/furrow/coordinator/internal/kube"
	"github.com/furrow-dev/furrow/coordinator/internal/outbound"
	"github.com/furrow-dev/furrow/coordinator/internal/situation"
	"github.com/furrow-dev/furrow/coordinator/internal/snapshot"
	"github.com/furrow-dev/furrow/coordinator/internal/spec"
	"github.com/furrow-dev/furrow/coordinator/internal/statedir"
	"github.com/furrow-dev/furrow/coordinator/internal/status"
	"github.com/furrow-dev/furrow/coordinator/internal/steps"
	"github.com/furrow-dev/furrow/coordinator/internal/talos"
	"github.com/furrow-dev/furrow/coordinator/internal/workstation"
	"github.com/furrow-dev/furrow/coordinator/internal/world"
)

const (
	// mostPatience bounds the wait for what should be so already.
	mostPatience = 30 * time.Second
	retryGap     = 500 * time.Millisecond
)

// run is what the checks of one run share.
type run struct {
	Options
	spec  spec.Spec
	graph steps.Graph
	kube  *kube.Client
	space *workspace
	// installer and files give the addons' manifests. Nothing is installed.
	installer *addons.Installer
	files     spec.Files
	observe   func(ctx context.Context, namespaces []string, publish func(snapshot.Kubernetes))
	// probe shows that an address serves the cluster's certificate and is ready.
	probe          func(context.Context, netip.Addr) error
	restartKubelet func(context.Context, talos.Target) error

	// state is what `furrow status` would show. kubernetes is observed here, since the cluster's
	// coordinator may be older and watch less.
	state      atomic.Pointer[status.State]
	kubernetes atomic.Pointer[snapshot.Kubernetes]

	servers   once[[]server]
	fetches   once[[]fetch]
	moved     *Failover
	reporting sync.Mutex
}

// connect returns once the cluster's state is known, and follows it until observing ends.
func connect(ctx, observing context.Context, root statedir.Root, name string, options Options) (*run, error) {
	cluster, err := workstation.Load(ctx, root, name)
	if err != nil {
		return nil, err
	}
	r := &run{Options: options}
	if err := r.follow(ctx, observing, root, name); err != nil {
		return nil, err
	}
	// After the pivot the cluster's record is newer than the workstation's.
	record := r.state.Load().Record
	r.spec = record.Spec
	if r.graph, err = steps.NewGraph(record); err != nil {
		return nil, err
	}
	nodes, err := talos.Open(cluster.Secrets.Talos, record.Spec)
	if err != nil {
		return nil, err
	}
	if r.kube, err = world.KubeClient(nodes, record.ControlPlaneAddresses); err != nil {
		return nil, err
	}
	r.probe, r.restartKubelet, r.space = r.kube.ProbeAddress, nodes.RestartKubelet, newWorkspace(r.kube.Typed)
	r.installer, r.files, r.observe = addons.NewInstaller(r.kube, root.Charts()), cluster.Secrets.Files, r.kube.Observe
	// Without the site's CA roots a download fails, and the check that needs it says so.
	if transport, err := outbound.Transport(ctx, r.spec, r.files); err == nil {
		r.installer.UseTransport(transport)
	}

	namespaces := []string{r.space.name}
	for _, addon := range r.graph.Addons {
		namespaces = append(namespaces, addon.Namespace)
	}
	r.kubernetes.Store(&snapshot.Kubernetes{Error: "no answer yet"})
	go r.observe(observing, namespaces, func(k snapshot.Kubernetes) { r.kubernetes.Store(&k) })
	return r, nil
}

func (r *run) follow(ctx, observing context.Context, root statedir.Root, name string) error {
	first, ended := make(chan struct{}), make(chan error, 1)
	go func() {
		ended <- workstation.Watch(observing, root, name, func(state status.State) bool {
			if r.state.Swap(&state) == nil {
				close(first)
			}
			return true
		})
	}()
	select {
	case <-first:
		return nil
	case err := <-ended:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// now is the cluster as last observed.
func (r *run) now() *situation.Situation {
	state := *r.state.Load()
	state.Snapshot.Kubernetes = *r.kubernetes.Load()
	return state.Situation()
}

// soon is until, for what should be so already.
func (r *run) soon(ctx context.Context, try func(context.Context) (string, error)) (string, error) {
	return until(ctx, min(r.Timeout, mostPatience), try)
}

// finalError ends the tries of until.
type finalError struct{ error }

func (e finalError) Unwrap() error { return e.error }

// until tries until it succeeds, skips or gives a finalError. When limit passes it returns the last
// error that the limit itself did not cause.
func until[T any](ctx context.Context, limit time.Duration, try func(context.Context) (T, error)) (T, error) {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	var last error
	for {
		value, err := try(ctx)
		if err == nil || errors.As(err, new(skip)) || errors.As(err, new(finalError)) {
			return value, err
		}
		if last == nil || ctx.Err() == nil {
			last = err
		}
		if !sleep(ctx, retryGap) {
			return value, last
		}
	}
}

// once holds the outcome of work that several checks need.
type once[T any] struct {
	done  sync.Once
	value T
	err   error
}

func (o *once[T]) get(ctx context.Context, work func(context.Context) (T, error)) (T, error) {
	o.done.Do(func() { o.value, o.err = work(ctx) })
	return o.value, o.err
}

// sleep reports whether d passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
