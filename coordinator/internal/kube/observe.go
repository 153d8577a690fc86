package kube

import (
	"context"
	"errors"
	"net/netip"
	"reflect"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/furrow-dev/furrow/coordinator/internal/snapshot"
)

const (
	// coalesce is the least time between two values, so that a burst of events costs one.
	coalesce = 50 * time.Millisecond
	// An API server that has lost etcd keeps its watches open and silent, so it has to be asked.
	healthInterval = 2 * time.Second
	healthFailures = 3
)

// Observe follows the cluster until ctx ends, and calls publish, from the calling goroutine, each time
// its state changes. A published value is never written to again. Pods and warnings are watched in
// the given namespaces only, which need not exist yet.
func (c *Client) Observe(ctx context.Context, namespaces []string, publish func(snapshot.Kubernetes)) {
	o := &observer{client: c, namespaces: namespaces, publish: publish, changed: make(chan struct{}, 1)}
	o.logs = &crashLogs{pods: c.Typed.CoreV1(), changed: o.notify}
	defer o.logs.fetches.Wait()
	for {
		wasInStep, err := o.session(ctx)
		if ctx.Err() != nil {
			return
		}
		// A watch that expires or a failover that succeeds is no outage: only a second failure is.
		if !wasInStep {
			stale := o.last
			stale.Answering, stale.Error = false, err.Error()
			o.emit(stale)
		}
		if !sleep(ctx, retryInterval) {
			return
		}
	}
}

type observer struct {
	client     *Client
	namespaces []string
	publish    func(snapshot.Kubernetes)
	logs       *crashLogs
	changed    chan struct{}
	// last is the value last published, without its time.
	last snapshot.Kubernetes
}

func (o *observer) notify() {
	select {
	case o.changed <- struct{}{}:
	default:
	}
}

func (o *observer) emit(state snapshot.Kubernetes) {
	if reflect.DeepEqual(state, o.last) {
		return
	}
	o.last = state
	state.ObservedAt = time.Now()
	o.publish(state)
}

// session lists everything afresh on one API server and follows it until anything fails. It reports
// whether it got as far as publishing.
func (o *observer) session(ctx context.Context) (inStep bool, err error) {
	address, err := o.client.route.address(ctx)
	if err != nil {
		return false, err
	}
	var cluster view
	var unlisted atomic.Int64
	feeds := cluster.feeds(o.client, o.namespaces)
	unlisted.Store(int64(len(feeds)))
	listed := func() {
		unlisted.Add(-1)
		o.notify()
	}
	group, running := errgroup.WithContext(ctx)
	group.Go(func() error { return o.client.route.supervise(running, address) })
	group.Go(func() error { return cluster.vip.followLogs(running, o.logs, &cluster.pods) })
	for _, follow := range feeds {
		group.Go(func() error { return follow(running, listed, o.notify) })
	}
	for {
		select {
		case <-running.Done():
			return inStep, group.Wait()
		case <-o.changed:
		}
		if unlisted.Load() == 0 {
			inStep = true
			o.emit(cluster.snapshot(o.logs.attach(ctx, cluster.pods.clone())))
			sleep(running, coalesce)
		}
	}
}

// supervise returns once address is no longer fit to be watched.
func (r *route) supervise(ctx context.Context, address netip.Addr) error {
	failures := 0
	for sleep(ctx, healthInterval) {
		if current, err := r.address(ctx); err != nil {
			return err
		} else if current != address {
			return errors.New("moved to another control plane")
		}
		if err := r.check(ctx, address); err == nil {
			failures = 0
		} else if failures++; failures == healthFailures {
			r.abandon(address)
			return err
		}
	}
	return ctx.Err()
}
