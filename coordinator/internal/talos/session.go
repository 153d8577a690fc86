package talos

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/cosi-project/runtime/pkg/resource"
	"github.com/cosi-project/runtime/pkg/state"
	"github.com/siderolabs/talos/pkg/machinery/resources/runtime"
	"github.com/siderolabs/talos/pkg/machinery/resources/v1alpha1"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/connectivity"
	"google.golang.org/grpc/status"

	"github.com/furrow-dev/furrow/coordinator/internal/snapshot"
)

// sourcePort matches the part of a network error that differs on each connection.
var sourcePort = regexp.MustCompile(`\S+:\d+->`)

// session follows a node over one connection. Its watches and polls send changes to one goroutine, which
// alone touches the fields from resources on.
type session struct {
	cluster *Cluster
	node    *connection
	target  Target
	changes chan func()
	// servicesDue and etcdDue bring the next poll forward.
	servicesDue, etcdDue chan struct{}

	resources  resources
	services   map[string]snapshot.Service
	etcd       snapshot.Etcd
	unreadable []string
	// awaited holds the sources not yet heard from. A part of a node's state would read as a node that
	// lacks the rest, so nothing is reported until it is empty.
	awaited  map[string]bool
	reported bool
}

func newSession(c *Cluster, n *connection, t Target) *session {
	return &session{
		cluster: c, node: n, target: t, changes: make(chan func(), 64),
		servicesDue: make(chan struct{}, 1), etcdDue: make(chan struct{}, 1),
		resources: resources{}, awaited: map[string]bool{},
	}
}

// run returns the reason that the connection is of no more use.
func (s *session) run(ctx context.Context, report func(snapshot.Talos)) error {
	group, ctx := errgroup.WithContext(ctx)
	start := func(source string, follow func() error) {
		s.awaited[source] = true
		group.Go(follow)
	}
	for _, kind := range identityKinds() {
		start(kind.Type(), func() error { return s.watch(ctx, kind) })
	}
	for _, kind := range detailKinds(s.node.access) {
		start(kind.Type(), func() error { return s.watchIfReadable(ctx, kind) })
	}
	if s.node.access == snapshot.TalosOurs {
		start(sourceServices, func() error { return s.repeat(ctx, s.servicesDue, s.pollServices) })
		if s.target.ControlPlane {
			start(sourceEtcd, func() error { return s.repeat(ctx, s.etcdDue, s.pollEtcd) })
		}
	}
	group.Go(func() error { return s.heartbeat(ctx) })
	group.Go(func() error { return s.awaitShutdown(ctx) })
	group.Go(func() error { return s.collect(ctx, report) })
	if err := group.Wait(); errors.Is(err, errNoAnswer) {
		return &accessError{snapshot.TalosSilent, "no answer"}
	} else if err != nil {
		return errors.New(sourcePort.ReplaceAllString(message(err), ""))
	}
	return nil
}

func (s *session) collect(ctx context.Context, report func(snapshot.Talos)) error {
	overdue := time.After(s.cluster.timing.call)
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-overdue:
			if !s.reported {
				return fmt.Errorf("it did not send its %s", strings.Join(slices.Sorted(maps.Keys(s.awaited)), ", "))
			}
		case change := <-s.changes:
			change()
			for range len(s.changes) {
				(<-s.changes)()
			}
			if len(s.awaited) == 0 {
				s.reported = true
				report(s.describe())
			}
		}
	}
}

func (s *session) describe() snapshot.Talos {
	node := s.resources.describe(s.target)
	if s.node.access == snapshot.TalosMaintenance && node.Stage != stageMaintenance {
		return snapshot.Talos{Error: notInMaintenance(node.Stage)}
	}
	node.Access = s.node.access
	if len(s.unreadable) > 0 {
		node.Error = "cannot read its " + strings.Join(slices.Sorted(slices.Values(s.unreadable)), ", ")
	}
	if node.Access == snapshot.TalosOurs && node.Identity != snapshot.IdentityMismatch {
		node.Services, node.Etcd = s.services, s.etcd
	}
	return node
}

func (s *session) send(ctx context.Context, change func()) {
	select {
	case s.changes <- change:
	case <-ctx.Done():
	}
}

// errUnreadable marks a watch that a working connection could not start.
var errUnreadable = errors.New("cannot read")

// watch mirrors one kind of resource.
func (s *session) watch(ctx context.Context, kind resource.Metadata) error {
	batches := make(chan []state.Event)
	err := s.node.state.WatchKindAggregated(ctx, kind, batches, state.WithBootstrapContents(true))
	started := false
	for err == nil {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case batch := <-batches:
			for _, event := range batch {
				started = started || event.Type == state.Bootstrapped
				if event.Type == state.Errored {
					err = event.Error
				}
			}
			s.send(ctx, func() { s.record(kind.Type(), batch) })
		}
	}
	if code := status.Code(err); !started && (code == codes.PermissionDenied || code == codes.Unknown) {
		// The cause is left out: that of a config which does not parse quotes the config.
		return fmt.Errorf("%w its %s", errUnreadable, kind.Type())
	}
	return err
}

// watchIfReadable does without a kind that this Talos version withholds or writes in a newer form.
func (s *session) watchIfReadable(ctx context.Context, kind resource.Metadata) error {
	err := s.watch(ctx, kind)
	if !errors.Is(err, errUnreadable) {
		return err
	}
	s.send(ctx, func() {
		s.unreadable = append(s.unreadable, kind.Type())
		delete(s.resources, kind.Type())
		delete(s.awaited, kind.Type())
	})
	return nil
}

func (s *session) record(t resource.Type, batch []state.Event) {
	if s.resources[t] == nil {
		s.resources[t] = map[resource.ID]resource.Resource{}
	}
	for _, event := range batch {
		switch event.Type {
		case state.Created, state.Updated:
			s.resources[t][event.Resource.Metadata().ID()] = event.Resource
		case state.Destroyed:
			delete(s.resources[t], event.Resource.Metadata().ID())
		case state.Bootstrapped:
			delete(s.awaited, t)
		}
	}
	if t == v1alpha1.ServiceType || t == runtime.MachineStatusType {
		bringForward(s.servicesDue)
	}
}

var errNoAnswer = errors.New("no answer")

// heartbeat notices a node that has gone without closing the connection. It is a call and not a gRPC
// keepalive, since servers hang up on clients that ping this often.
func (s *session) heartbeat(ctx context.Context) error {
	timing := s.cluster.timing
	ticker := time.NewTicker(timing.heartbeat)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-ticker.C:
		}
		callCtx, cancel := context.WithTimeout(ctx, timing.heartbeatTimeout)
		_, err := s.node.state.Get(callCtx, runtime.NewMachineStatus().Metadata())
		cancel()
		if status.Code(err) == codes.DeadlineExceeded {
			return errNoAnswer
		}
	}
}

// awaitShutdown ends the session when the server starts to stop. Open watches would hold up the
// maintenance service, and so the node's boot, for its whole grace period.
func (s *session) awaitShutdown(ctx context.Context) error {
	conn := s.node.grpc
	for current := conn.GetState(); current != connectivity.Ready; current = conn.GetState() {
		if !conn.WaitForStateChange(ctx, current) {
			return ctx.Err()
		}
	}
	conn.WaitForStateChange(ctx, connectivity.Ready)
	return errors.New("the node closed the connection")
}
