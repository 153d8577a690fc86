package api

import (
	"context"
	"crypto/tls"
	stdx509 "crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"time"

	"github.com/siderolabs/crypto/x509"
	"github.com/siderolabs/talos/pkg/machinery/api/security"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/furrow-dev/furrow/e2e/internal/talos/pki"
	"github.com/furrow-dev/furrow/e2e/internal/talos/system"
)

// RunTrustd signs workers' API certificates until ctx ends.
func (s *Server) RunTrustd(ctx context.Context) {
	sys := s.System
	service := sys.Service("trustd")
	if !service.WaitFor(ctx, sys.TimeSync(), sys.Network()) {
		return
	}
	listener, err := net.Listen("tcp", netip.AddrPortFrom(s.Address.Addr(), s.TrustdPort).String())
	if err != nil {
		service.Set(system.Failed, "Failed running service: %v", err)
		return
	}
	server := grpc.NewServer(grpc.Creds(credentials.NewTLS(&tls.Config{GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
		return pki.IssueTLS(sys.Config.Get().Machine().Security().IssuingCA(), s.serverSubject())
	}})))
	security.RegisterSecurityServiceServer(server, &trustService{sys: sys})
	context.AfterFunc(ctx, server.Stop)
	service.SetUp()
	_ = server.Serve(listener) // it fails only once stopped
}

type trustService struct {
	security.UnimplementedSecurityServiceServer
	sys *system.System
}

func (t *trustService) Certificate(ctx context.Context, in *security.CertificateRequest) (*security.CertificateResponse, error) {
	secrets := t.sys.Config.Get().Machine().Security()
	if !slices.Contains(metadata.ValueFromIncomingContext(ctx, "token"), secrets.Token()) {
		return nil, status.Error(codes.Unauthenticated, "invalid token")
	}
	t.sys.Events.Request("trustd.Certificate", t.sys.Machine.Name, "")
	authority := secrets.IssuingCA()
	signed, err := x509.NewCertificateFromCSRBytes(authority.Crt, authority.Key, in.Csr,
		x509.KeyUsage(stdx509.KeyUsageDigitalSignature), x509.ExtKeyUsage([]stdx509.ExtKeyUsage{stdx509.ExtKeyUsageServerAuth}))
	if err != nil {
		return nil, status.Errorf(codes.InvalidArgument, "failed to sign CSR: %s", err)
	}
	return &security.CertificateResponse{Ca: authority.Crt, Crt: signed.X509CertificatePEM}, nil
}

// requestLeaf asks each known control plane's trustd in turn.
func (s *Server) requestLeaf(ctx context.Context, subject pki.Subject) (*tls.Certificate, error) {
	request, identity, err := x509.NewEd25519CSRAndIdentity(subject.Options()...)
	if err != nil {
		return nil, fmt.Errorf("failed to generate API server CSR: %w", err)
	}
	err = errors.New("no control plane endpoints")
	for _, address := range s.System.ControlPlanes(ctx) {
		if identity.Crt, err = s.askTrustd(ctx, address, request.X509CertificateRequestPEM); err == nil {
			leaf, err := tls.X509KeyPair(identity.Crt, identity.Key)
			return &leaf, err
		}
	}
	return nil, fmt.Errorf("failed to sign API server CSR: %w", err)
}

func (s *Server) askTrustd(ctx context.Context, address netip.Addr, request []byte) ([]byte, error) {
	target := netip.AddrPortFrom(address, s.TrustdPort).String()
	if err := system.Reachable(ctx, target); err != nil {
		return nil, err
	}
	conn, err := grpc.NewClient("passthrough:///"+target, grpc.WithTransportCredentials(credentials.NewTLS(&tls.Config{RootCAs: s.roots()})))
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	ctx = metadata.AppendToOutgoingContext(ctx, "token", s.System.Config.Get().Machine().Security().Token())
	reply, err := security.NewSecurityServiceClient(conn).Certificate(ctx, &security.CertificateRequest{Csr: request})
	return reply.GetCrt(), err
}
