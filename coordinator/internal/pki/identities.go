package pki

import (
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"net/netip"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/furrow-dev/furrow/protocol"
)

// serverIdentity lets a coordinator recognise another's server at any address, even through a tunnel.
const serverIdentity = "server.furrow.internal"

// NodeCertificate issues an agent's certificate for a year. It serves only as the server
// certificate of that incarnation of that node.
func (a Authority) NodeCertificate(node string, incarnation int) (KeyPair, error) {
	if problems := validation.IsDNS1123Subdomain(node); len(problems) > 0 {
		return KeyPair{}, fmt.Errorf("issue certificate for node %q: %s", node, strings.Join(problems, "; "))
	}
	if incarnation < 0 {
		return KeyPair{}, fmt.Errorf("issue certificate for node %q: incarnation %d is negative", node, incarnation)
	}
	return a.issue(&x509.Certificate{
		Subject:     pkix.Name{CommonName: node},
		DNSNames:    []string{protocol.NodeIdentity(node, incarnation)},
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	})
}

// ServerCertificate issues, for a year, the certificate of a coordinator's own servers, such as its
// image registry. No other kind of certificate holds an address.
func (a Authority) ServerCertificate(addresses ...netip.Addr) (tls.Certificate, error) {
	template := &x509.Certificate{
		Subject:     pkix.Name{CommonName: "server"},
		DNSNames:    []string{serverIdentity},
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	for _, address := range addresses {
		if !address.IsValid() {
			return tls.Certificate{}, errors.New("issue server certificate: an address is unset")
		}
		template.IPAddresses = append(template.IPAddresses, address.AsSlice())
	}
	return a.issueTLS(template)
}

// CoordinatorCertificate issues the coordinator's client certificate.
func (a Authority) CoordinatorCertificate() (tls.Certificate, error) {
	return a.issueTLS(&x509.Certificate{
		Subject:     pkix.Name{CommonName: "coordinator"},
		DNSNames:    []string{protocol.CoordinatorIdentity},
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	})
}

// ClientTLS is for dialling a server that presents a ServerCertificate, at whatever address. Each
// handshake gets a new CoordinatorCertificate, so the config never expires.
func (a Authority) ClientTLS() (*tls.Config, error) { return a.clientTLS(serverIdentity) }

// AgentTLS is like ClientTLS, but accepts only the agent of that incarnation of that node.
func (a Authority) AgentTLS(node string, incarnation int) (*tls.Config, error) {
	return a.clientTLS(protocol.NodeIdentity(node, incarnation))
}

// RequireCoordinator makes a server accept only this cluster's coordinators. The caller sets the
// server's own certificate, a ServerCertificate.
func (a Authority) RequireCoordinator(config *tls.Config) {
	// An unreadable CA leaves the pool empty, which refuses everyone.
	roots, _ := a.roots()
	protocol.RequireCoordinator(config, roots)
}

func (a Authority) clientTLS(serverName string) (*tls.Config, error) {
	roots, err := a.roots()
	if err != nil {
		return nil, err
	}
	return &tls.Config{
		MinVersion: tls.VersionTLS13,
		RootCAs:    roots,
		ServerName: serverName,
		GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
			certificate, err := a.CoordinatorCertificate()
			return &certificate, err
		},
	}, nil
}

func (a Authority) roots() (*x509.CertPool, error) {
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(a.CertPEM) {
		return roots, errors.New("load certificate authority: it holds no certificate")
	}
	return roots, nil
}
