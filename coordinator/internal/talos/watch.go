package talos

import (
	"context"
	"errors"
	"fmt"

	"github.com/cosi-project/runtime/pkg/resource"
	"github.com/cosi-project/runtime/pkg/state"
	configres "github.com/siderolabs/talos/pkg/machinery/resources/config"
	"github.com/siderolabs/talos/pkg/machinery/resources/runtime"
	"github.com/siderolabs/talos/pkg/machinery/resources/v1alpha1"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// errUnreadable marks a watch that a working connection could not start.
var errUnreadable = errors.New("cannot read")

// watch mirrors one kind of resource.
func (s *session) watch(ctx context.Context, kind resource.Metadata) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	batches, first, err := s.node.startWatch(ctx, kind)
	if first != nil {
		s.send(ctx, func() { s.record(kind.Type(), first) })
	}
	started := first != nil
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

// startWatch gives a kind's present contents, ended by a Bootstrapped event, in first or on the channel.
func (n *connection) startWatch(ctx context.Context, kind resource.Metadata) (_ <-chan []state.Event, first []state.Event, _ error) {
	// The server's Bootstrapped event carries an empty resource, and an empty machine config does not
	// decode. So that one kind is listed, once its watch has begun.
	mustList := kind.Type() == configres.MachineConfigType
	batches := make(chan []state.Event)
	err := n.state.WatchKindAggregated(ctx, kind, batches, state.WithBootstrapContents(!mustList))
	if err != nil || !mustList {
		return batches, nil, err
	}
	list, err := n.state.List(ctx, kind)
	if err != nil {
		return nil, nil, err
	}
	for _, item := range list.Items {
		first = append(first, state.Event{Type: state.Created, Resource: item})
	}
	return batches, append(first, state.Event{Type: state.Bootstrapped}), nil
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
