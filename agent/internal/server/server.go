// Package server is the agent's end of the coordinators' streams.
package server

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"time"

	"golang.org/x/net/netutil"
	"golang.org/x/time/rate"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/furrow-dev/furrow/agent/internal/report"
	"github.com/furrow-dev/furrow/agent/internal/state"
	"github.com/furrow-dev/furrow/protocol"
	agentv1 "github.com/furrow-dev/furrow/protocol/furrow/agent/v1"
)

// maxConnections bounds the memory that unfinished handshakes can take.
const maxConnections = 128

// Server streams the board to the coordinators, and takes their orders and renewals.
type Server struct {
	agentv1.UnimplementedAgentServiceServer

	Board  *report.Board
	Orders *state.Orders
	// Agent is the node's own certificate, and Talos the reader's.
	Agent, Talos *state.Credential

	renewing sync.Mutex
}

// Serve answers this cluster's coordinators, and nobody else, until the context ends.
func (s *Server) Serve(ctx context.Context, listener net.Listener) error {
	s.postCredentials(nil)
	config := &tls.Config{
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return &s.Agent.Current().Certificate, nil },
		// Every connection must show the current certificate.
		SessionTicketsDisabled: true,
	}
	protocol.RequireCoordinator(config, s.Agent.Current().Roots)
	server := grpc.NewServer(
		grpc.Creds(credentials.NewTLS(config)),
		grpc.ConnectionTimeout(5*time.Second),
		grpc.MaxConcurrentStreams(4),
		grpc.MaxRecvMsgSize(protocol.MaxMessageBytes),
		// Frees the stream of a coordinator that vanished, such as a closed laptop.
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: 30 * time.Second, Timeout: 15 * time.Second}),
	)
	agentv1.RegisterAgentServiceServer(server, s)
	defer context.AfterFunc(ctx, server.Stop)()
	if err := server.Serve(netutil.LimitListener(listener, maxConnections)); err != nil && !errors.Is(err, grpc.ErrServerStopped) {
		return fmt.Errorf("serve coordinators: %w", err)
	}
	return nil
}

// Watch serves one coordinator. One that reads slowly gets merged changes, and delays no other.
func (s *Server) Watch(stream agentv1.AgentService_WatchServer) error {
	ended := make(chan error, 1)
	go func() { ended <- s.obey(stream) }()

	limiter := rate.NewLimiter(protocol.MessagesPerSecond, protocol.MessageBurst)
	heartbeat := time.NewTimer(protocol.HeartbeatInterval)
	defer heartbeat.Stop()
	var sent *agentv1.Report
	for {
		if err := limiter.Wait(stream.Context()); err != nil {
			return err
		}
		current, changed := s.Board.Get()
		response := &agentv1.WatchResponse{Uptime: durationpb.New(s.Board.Uptime()), Report: report.Changes(sent, current)}
		if err := stream.Send(response); err != nil {
			return err
		}
		sent = current
		heartbeat.Reset(s.Board.Until(protocol.HeartbeatInterval))
		select {
		case <-changed:
		case <-heartbeat.C:
		case err := <-ended:
			return err
		}
	}
}

func (s *Server) obey(stream agentv1.AgentService_WatchServer) error {
	for {
		request, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		if orders := request.GetOrders(); orders != nil {
			if err := s.Orders.Replace(orders); err != nil {
				return status.Error(codes.InvalidArgument, err.Error())
			}
		}
		if renewal := request.GetRenewal(); renewal != nil {
			s.renew(renewal)
		}
	}
}

// renew reports a failure instead of ending the stream, since the old certificates still work.
func (s *Server) renew(renewal *agentv1.Renewal) {
	s.renewing.Lock()
	defer s.renewing.Unlock()
	s.postCredentials(errors.Join(
		renewOne("the agent's", s.Agent, renewal.GetAgent()),
		renewOne("the Talos reader's", s.Talos, renewal.GetTalos()),
	))
}

func renewOne(whose string, credential *state.Credential, bundle []byte) error {
	if len(bundle) == 0 {
		return nil
	}
	if err := credential.Renew(bundle); err != nil {
		return fmt.Errorf("renew %s certificate: %w", whose, err)
	}
	return nil
}

func (s *Server) postCredentials(failure error) {
	section := &agentv1.Credentials{Agent: s.Agent.Validity(), Talos: s.Talos.Validity()}
	if failure != nil {
		section.Error = failure.Error()
	}
	s.Board.Post(&agentv1.Report{Credentials: section})
}
