package talos

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/siderolabs/talos/pkg/machinery/resources/runtime"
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
	// timeSynced passes what the watch last showed to the poll of time errors.
	timeSynced atomic.Bool

	resources  resources
	services   map[string]snapshot.Service
	etcd       snapshot.Etcd
	timeErrors []snapshot.TimeFailure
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
		start(sourceTime, func() error { return s.repeat(ctx, nil, s.pollTime) })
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
	if stage := s.resources.stage(); s.node.access == snapshot.TalosMaintenance && stage != stageMaintenance {
		return snapshot.Talos{Error: notInMaintenance(stage)}
	}
	node := s.resources.describe(s.target)
	node.Access = s.node.access
	s.timeSynced.Store(node.TimeSynced)
	if len(s.unreadable) > 0 {
		node.Error = "cannot read its " + strings.Join(slices.Sorted(slices.Values(s.unreadable)), ", ")
	}
	if node.Access == snapshot.TalosOurs && node.Identity != snapshot.IdentityMismatch {
		node.Services, node.Etcd = s.services, s.etcd
		if !node.TimeSynced {
			node.TimeFailures = s.timeErrors
		}
	}
	return node
}

func (s *session) send(ctx context.Context, change func()) {
	select {
	case s.changes <- change:
	case <-ctx.Done():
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
