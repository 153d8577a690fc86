//go:build linux

package probe

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"time"

	cosi "github.com/cosi-project/runtime/api/v1alpha1"
	"github.com/siderolabs/talos/pkg/machinery/api/machine"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/furrow-dev/furrow/agent/internal/report"
	"github.com/furrow-dev/furrow/agent/internal/state"
	agentv1 "github.com/furrow-dev/furrow/protocol/furrow/agent/v1"
)

const (
	talosRedial  = 2 * time.Second
	talosTimeout = 10 * time.Second
)

// Talos posts what the node's own Talos API says, or why it cannot be read. A worker's is closed
// until the VIP is up. The API's certificate holds the hostname, but no loopback address.
func Talos(ctx context.Context, board *report.Board, address, hostname string, reader *state.Credential) {
	for {
		err := talosSession(ctx, board, address, hostname, reader)
		if ctx.Err() != nil {
			return
		}
		board.Post(&agentv1.Report{Talos: &agentv1.Talos{Error: text(status.Convert(err).Message())}})
		sleep(ctx, board.Until(talosRedial))
	}
}

// talosSession follows one connection. Talos keeps its state in memory, so the next starts afresh.
func talosSession(ctx context.Context, board *report.Board, address, hostname string, reader *state.Credential) error {
	// Finding the port closed takes a fraction of the work of a gRPC client.
	probe, err := (&net.Dialer{Timeout: talosTimeout}).DialContext(ctx, "tcp", address)
	if err != nil {
		return err
	}
	probe.Close()
	current := reader.Current()
	conn, err := grpc.NewClient("passthrough:///"+address, grpc.WithNoProxy(), grpc.WithTransportCredentials(credentials.NewTLS(&tls.Config{
		MinVersion:   tls.VersionTLS13,
		ServerName:   hostname,
		RootCAs:      current.Roots,
		Certificates: []tls.Certificate{current.Certificate},
	})))
	if err != nil {
		return err
	}
	defer conn.Close()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	return followTalos(ctx, cancel, board, conn)
}

func followTalos(ctx context.Context, fail context.CancelCauseFunc, board *report.Board, conn *grpc.ClientConn) error {
	slow := time.AfterFunc(talosTimeout, func() { fail(errors.New("the Talos API does not answer")) })
	defer slow.Stop()
	resources := newTalosResources()
	events, serviceChanged := make(chan talosEvent, 64), make(chan struct{}, 1)
	for _, kind := range talosKinds() {
		go func() { fail(watchTalos(ctx, cosi.NewStateClient(conn), kind, events)) }()
	}
	client := machine.NewMachineServiceClient(conn)
	go watchServiceEvents(ctx, client, serviceChanged)
	var services []*agentv1.Service
	for stale := true; ; {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-serviceChanged:
			stale = true
		case event := <-events:
			if err := resources.apply(event); err != nil {
				return err
			}
			stale = stale || event.kind == serviceKind
		}
		if len(events) > 0 || !resources.complete() {
			continue
		}
		if stale {
			var err error
			if services, err = listServices(ctx, client); err != nil {
				return err
			}
			stale = false
		}
		slow.Stop()
		section := resources.describe()
		section.Services = services
		board.Post(&agentv1.Report{Talos: section})
	}
}

// talosEvent is a change to a resource of one kind.
type talosEvent struct {
	kind talosKind
	*cosi.Event
}

func watchTalos(ctx context.Context, client cosi.StateClient, kind talosKind, events chan<- talosEvent) error {
	stream, err := client.Watch(ctx, &cosi.WatchRequest{
		Namespace:  kind.namespace(),
		Type:       string(kind),
		Options:    &cosi.WatchOptions{BootstrapContents: true},
		ApiVersion: 1,
	})
	if err != nil {
		return err
	}
	for {
		response, err := stream.Recv()
		if err != nil {
			return fmt.Errorf("watch Talos: %s", status.Convert(err).Message())
		}
		for _, event := range response.GetEvent() {
			select {
			case events <- talosEvent{kind, event}:
			case <-ctx.Done():
				return ctx.Err()
			}
		}
	}
}

// watchServiceEvents covers the states, such as Waiting and Failed, in which a service has no
// resource. Talos drops a reader that falls behind, so the stream is opened again when it ends.
func watchServiceEvents(ctx context.Context, client machine.MachineServiceClient, changed chan<- struct{}) {
	for {
		// The replayed event covers a change between the first list and the start of the stream.
		stream, err := client.Events(ctx, &machine.EventsRequest{TailEvents: 1})
		for err == nil {
			if _, err = stream.Recv(); err == nil {
				nudge(changed)
			}
		}
		if !sleep(ctx, 5*time.Second) {
			return
		}
		nudge(changed)
	}
}

func listServices(ctx context.Context, client machine.MachineServiceClient) ([]*agentv1.Service, error) {
	ctx, cancel := context.WithTimeout(ctx, talosTimeout)
	defer cancel()
	response, err := client.ServiceList(ctx, &emptypb.Empty{})
	if err != nil {
		return nil, fmt.Errorf("list Talos services: %s", status.Convert(err).Message())
	}
	var services []*agentv1.Service
	for _, message := range response.GetMessages() {
		for _, info := range message.GetServices() {
			service := &agentv1.Service{Name: info.GetId(), State: info.GetState(), Healthy: info.GetHealth().GetHealthy()}
			if events := info.GetEvents().GetEvents(); len(events) > 0 {
				service.LastEvent = text(events[len(events)-1].GetMsg())
			}
			services = append(services, service)
		}
	}
	return services, nil
}
