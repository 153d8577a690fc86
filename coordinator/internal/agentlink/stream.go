package agentlink

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"golang.org/x/time/rate"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/furrow-dev/furrow/protocol"
	agentv1 "github.com/furrow-dev/furrow/protocol/furrow/agent/v1"
)

const (
	// window is all that an agent can have in flight beyond the message being read.
	window         = 64 << 10
	bytesPerSecond = 1 << 20
	// bufferBytes is small because a coordinator holds a thousand streams.
	bufferBytes = 4 << 10
)

// limits slow the reading of one stream. Flow control then holds back that agent alone.
type limits struct{ messages, bytes *rate.Limiter }

func newLimits() limits {
	return limits{
		// Twice what an agent allows itself, so that an honest one never waits.
		messages: rate.NewLimiter(2*protocol.MessagesPerSecond, 2*protocol.MessageBurst),
		bytes:    rate.NewLimiter(bytesPerSecond, protocol.MaxMessageBytes),
	}
}

func (l limits) wait(ctx context.Context, size int) error {
	return errors.Join(l.messages.Wait(ctx), l.bytes.WaitN(ctx, min(size, protocol.MaxMessageBytes)))
}

// stream follows the agent on one connection, and returns why it ended.
func (l *link) stream(ctx context.Context, conn net.Conn) error {
	client, err := l.newClient(conn)
	if err != nil {
		return err
	}
	defer client.Close()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	silence := time.AfterFunc(silenceLimit, func() { cancel(fmt.Errorf("the agent has been silent for %v", silenceLimit)) })
	defer silence.Stop()

	stream, err := agentv1.NewAgentServiceClient(client).Watch(ctx)
	if err != nil {
		return explain(ctx, err)
	}
	presented, err := peerCertificate(stream.Context())
	if err != nil {
		return err
	}
	renewals := make(chan *agentv1.Renewal, 1)
	go l.send(ctx, stream, renewals)
	l.renewer.connected(presented)
	var sections sections
	for {
		response, err := stream.Recv()
		if err != nil {
			return explain(ctx, err)
		}
		// Time spent here is not the agent's silence.
		silence.Stop()
		l.receive(&sections, response, renewals)
		if err := l.limits.wait(ctx, proto.Size(response)); err != nil {
			return err
		}
		silence.Reset(silenceLimit)
	}
}

// newClient speaks gRPC over the one connection. Redialling is Link's job.
func (l *link) newClient(conn net.Conn) (*grpc.ClientConn, error) {
	unused := make(chan net.Conn, 1)
	unused <- conn
	return grpc.NewClient("passthrough:///"+conn.RemoteAddr().String(),
		grpc.WithContextDialer(func(context.Context, string) (net.Conn, error) {
			select {
			case conn := <-unused:
				return conn, nil
			default:
				return nil, errors.New("the connection was closed")
			}
		}),
		grpc.WithTransportCredentials(credentials.NewTLS(l.tls)),
		grpc.WithDisableRetry(),
		grpc.WithStaticStreamWindowSize(window), grpc.WithStaticConnWindowSize(window),
		grpc.WithReadBufferSize(bufferBytes), grpc.WithWriteBufferSize(bufferBytes),
		grpc.WithMaxHeaderListSize(16<<10),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(protocol.MaxMessageBytes)),
	)
}

func (l *link) receive(sections *sections, response *agentv1.WatchResponse, renewals chan<- *agentv1.Renewal) {
	now := time.Now()
	if changes := response.GetReport(); changes != nil || !l.agent.Connected {
		sections.merge(changes, clock{now, response.GetUptime().AsDuration()})
		l.agent.Report = sections.report()
		l.renewer.reported(changes.GetCredentials())
	}
	if renewal := l.renewer.due(l.config, now); renewal != nil {
		select {
		case renewals <- renewal:
		default: // the agent has not taken the last one
		}
	}
	if !l.agent.Connected {
		l.agent.Connected, l.agent.Since, l.agent.Error = true, now, ""
	}
	l.agent.ReportedAt = now
	l.renewer.describe(&l.agent, now)
	l.publish(l.agent)
}

// send passes on orders and renewals. When it fails, Recv gives the reason.
func (l *link) send(ctx context.Context, stream agentv1.AgentService_WatchClient, renewals <-chan *agentv1.Renewal) {
	orders, changed := l.orders.forNode(l.config.Node, l.config.Address)
	request := &agentv1.WatchRequest{Orders: orders}
	for stream.Send(request) == nil {
		request = &agentv1.WatchRequest{}
		select {
		case <-ctx.Done():
			return
		case <-changed:
			request.Orders, changed = l.orders.forNode(l.config.Node, l.config.Address)
		case request.Renewal = <-renewals:
		}
	}
}

func peerCertificate(ctx context.Context) (*x509.Certificate, error) {
	if remote, ok := peer.FromContext(ctx); ok {
		if info, ok := remote.AuthInfo.(credentials.TLSInfo); ok && len(info.State.PeerCertificates) > 0 {
			return info.State.PeerCertificates[0], nil
		}
	}
	return nil, errors.New("the agent presented no certificate")
}

func explain(ctx context.Context, err error) error {
	if cause := context.Cause(ctx); cause != nil {
		return cause
	}
	if errors.Is(err, io.EOF) {
		return errors.New("the agent ended the stream")
	}
	return fmt.Errorf("watch agent: %s", status.Convert(err).Message())
}
