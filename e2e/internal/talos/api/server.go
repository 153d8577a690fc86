// Package api serves the Talos API: unauthenticated in maintenance, then as apid with mutual TLS and
// roles. Its errors are those of Talos 1.12, word for word.
package api

import (
	"context"
	"crypto/tls"
	"net"
	"net/netip"
	"sync"
	"time"

	cosiapi "github.com/cosi-project/runtime/api/v1alpha1"
	"github.com/cosi-project/runtime/pkg/state"
	cosiserver "github.com/cosi-project/runtime/pkg/state/protobuf/server"
	machineapi "github.com/siderolabs/talos/pkg/machinery/api/machine"
	"github.com/siderolabs/talos/pkg/machinery/api/storage"
	"github.com/siderolabs/talos/pkg/machinery/config"
	"github.com/siderolabs/talos/pkg/machinery/constants"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"

	"github.com/furrow-dev/furrow/e2e/internal/faults"
	"github.com/furrow-dev/furrow/e2e/internal/machine"
	"github.com/furrow-dev/furrow/e2e/internal/talos/etcd"
	"github.com/furrow-dev/furrow/e2e/internal/talos/pki"
	"github.com/furrow-dev/furrow/e2e/internal/talos/system"
)

const (
	controller = "runtime.APIServiceController"
	stopGrace  = 5 * time.Second
)

// Stop is a request to end this boot.
type Stop struct {
	// Actor ties the events that follow to the request.
	Actor  string
	Reboot bool
	// Drain has the Node drained first, and on a reset has the member leave etcd.
	Drain bool
	// Both are nil for a plain reboot or shutdown.
	Reset   *machineapi.ResetRequest
	Upgrade *Upgrade
}

// Host is what the API asks of the rest of the node.
type Host interface {
	SaveConfig(config.Provider) error
	PullImage(ctx context.Context, image string) error
	// PullInstaller returns the system that an image would install.
	PullInstaller(ctx context.Context, image string) (machine.Image, error)
	// Revert makes the next boot that of the system before the last upgrade.
	Revert() error
	RestartKubelet()
	// Stop returns at once.
	Stop(Stop)
}

// Server is a node's API in each of its modes.
type Server struct {
	System *system.System
	Host   Host
	Etcd   *etcd.Member
	// Address is where the API listens. Other nodes' apid and trustd are taken to use the same ports.
	Address    netip.AddrPort
	TrustdPort uint16

	// connections lets a fault cut the one that a call came on, by its remote address.
	connections sync.Map
}

// serve answers on the API's port until ctx ends. Under the foreign-talos fault it does so as a
// configured node of a cluster whose keys nobody has.
func (s *Server) serve(ctx context.Context, own *tls.Config, service machineapi.MachineServiceServer, gate *gate, listening func()) {
	system.Follow(ctx, s.System, func() (bool, bool) { return s.System.Faulted(faults.ForeignTalos), true }, func(ctx context.Context, foreign bool) {
		var listener net.Listener
		settings := own
		if !s.System.Retry(ctx, controller, s.System.Timing.Retry, func() (err error) {
			if foreign {
				if settings, err = s.foreignTLS(); err != nil {
					return err
				}
			}
			listener, err = net.Listen("tcp", s.Address.String())
			return err
		}) {
			return
		}
		server := grpc.NewServer(
			grpc.Creds(credentials.NewTLS(settings)), grpc.MaxRecvMsgSize(constants.GRPCMaxMessageSize),
			grpc.UnaryInterceptor(gate.unary), grpc.StreamInterceptor(gate.stream),
		)
		resources := s.System.Resources.State
		machineapi.RegisterMachineServiceServer(server, service)
		storage.RegisterStorageServiceServer(server, &storageService{sys: s.System})
		cosiapi.RegisterStateServer(server, cosiserver.NewState(state.Filter(resources, accessPolicy(resources))))
		go func() { _ = server.Serve(trackingListener{listener, &s.connections}) }() // it fails only once stopped
		listening()

		<-ctx.Done()
		defer time.AfterFunc(s.grace(), server.Stop).Stop()
		server.GracefulStop()
	})
}

// grace is how long open calls may go on once the port has closed. A watch always takes all of it.
func (s *Server) grace() time.Duration {
	if s.System.Timing.Fast && len(s.System.Board.Active().Targets(faults.TalosReplyHeld)) == 0 {
		return time.Second
	}
	return stopGrace
}

func (s *Server) foreignTLS() (*tls.Config, error) {
	authority, err := pki.NewAuthority()
	if err != nil {
		return nil, err
	}
	s.System.Record("foreign-talos", "")
	return &tls.Config{
		ClientAuth: tls.RequireAndVerifyClientCert, ClientCAs: pki.Pool(authority.Crt),
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
			return pki.IssueTLS(authority, pki.Subject{CommonName: s.System.Hostname.Get(), Names: s.System.Names(), Server: true})
		},
	}, nil
}

type trackingListener struct {
	net.Listener
	open *sync.Map
}

func (l trackingListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	l.open.Store(conn.RemoteAddr().String(), conn)
	return trackedConn{conn, l.open}, nil
}

type trackedConn struct {
	net.Conn
	open *sync.Map
}

func (c trackedConn) Close() error {
	c.open.Delete(c.RemoteAddr().String())
	return c.Conn.Close()
}
