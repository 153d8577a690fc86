package api

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"slices"

	"github.com/furrow-dev/furrow/e2e/internal/talos/pki"
	"github.com/furrow-dev/furrow/e2e/internal/talos/system"
)

// RunAPID serves the configured node's API until ctx ends. The port stays closed until there is a
// certificate, which a worker must get from a control plane's trustd.
func (s *Server) RunAPID(ctx context.Context) {
	sys := s.System
	leaf := system.NewValue[*tls.Certificate](sys)
	defer system.Start(ctx, func(ctx context.Context) { s.renewLeaf(ctx, leaf) })()

	service := sys.Service("apid")
	if !service.WaitFor(ctx, system.Condition{Description: "api certificates", Met: func() bool { return leaf.Get() != nil }}) {
		return
	}
	settings := &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) {
		return &tls.Config{
			Certificates: []tls.Certificate{*leaf.Get()}, NextProtos: []string{"h2"}, Time: sys.Now,
			ClientAuth: tls.RequireAndVerifyClientCert, ClientCAs: s.roots(), VerifyConnection: requireClientUsage,
		}, nil
	}}
	s.serve(ctx, settings, &machineService{Server: s, sys: sys}, &gate{server: s, router: &router{s}}, service.SetUp)
}

func (s *Server) roots() *x509.CertPool {
	security := s.System.Config.Get().Machine().Security()
	return pki.Pool(pki.Roots(security.IssuingCA(), security.AcceptedCAs()))
}

// requireClientUsage keeps a node's own certificate from being used as a client's.
func requireClientUsage(connection tls.ConnectionState) error {
	if !slices.Equal(connection.PeerCertificates[0].ExtKeyUsage, []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}) {
		return errors.New("certificate is missing the client auth extended key usage")
	}
	return nil
}

// serverSubject names the node, but not its loopback address.
func (s *Server) serverSubject() pki.Subject {
	sys := s.System
	names := slices.Concat(sys.Names(), sys.Config.Get().Machine().Security().CertSANs())
	return pki.Subject{CommonName: sys.Hostname.Get(), Names: names, Server: true, Lifetime: 365 * leafLifetime}
}

func (s *Server) renewLeaf(ctx context.Context, leaf *system.Value[*tls.Certificate]) {
	sys := s.System
	type inputs struct {
		Subject   pki.Subject
		Authority *pki.Pair
	}
	system.Follow(ctx, sys, func() (inputs, bool) {
		return inputs{s.serverSubject(), sys.Config.Get().Machine().Security().IssuingCA()}, sys.Network().Met()
	}, func(ctx context.Context, in inputs) {
		sys.Retry(ctx, "secrets.APIController", sys.Timing.Retry, func() (err error) {
			var next *tls.Certificate
			if in.Subject.From = sys.Now(); sys.IsControlPlane() {
				next, err = pki.IssueTLS(in.Authority, in.Subject)
			} else {
				next, err = s.requestLeaf(ctx, in.Subject)
			}
			if err == nil {
				leaf.Set(next)
			}
			return err
		})
	})
}
