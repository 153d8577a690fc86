package protocol

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// An identity is the only DNS name in a certificate. The names are compared, never resolved.
const (
	// CoordinatorIdentity is in the coordinator's client certificate.
	CoordinatorIdentity = "coordinator.furrow.internal"

	nodeSuffix = ".node.furrow.internal"
)

// NodeIdentity is the name in the certificate of one incarnation of a node.
func NodeIdentity(node string, incarnation int) string {
	return strconv.Itoa(incarnation) + "." + node + nodeSuffix
}

// NodeName returns the node to which the certificate was issued.
func NodeName(certificate *x509.Certificate) (string, error) {
	if len(certificate.DNSNames) == 1 {
		name, isNode := strings.CutSuffix(certificate.DNSNames[0], nodeSuffix)
		if _, node, ok := strings.Cut(name, "."); ok && isNode {
			return node, nil
		}
	}
	return "", fmt.Errorf("the certificate for %q is not a node's", certificate.DNSNames)
}

// RequireCoordinator makes a server accept only a coordinator whose certificate the roots signed.
func RequireCoordinator(config *tls.Config, roots *x509.CertPool) {
	config.MinVersion = tls.VersionTLS13
	config.ClientAuth = tls.RequireAndVerifyClientCert
	config.ClientCAs = roots
	config.VerifyConnection = func(state tls.ConnectionState) error {
		if len(state.PeerCertificates) == 0 {
			return errors.New("the client sent no certificate")
		}
		return state.PeerCertificates[0].VerifyHostname(CoordinatorIdentity)
	}
}

// Bundle joins PEM blocks in the order of AgentFile and TalosFile. One file, so that a certificate
// and its key are always replaced together.
func Bundle(certificate, ca, key []byte) []byte {
	var bundle []byte
	for _, part := range [][]byte{certificate, ca, key} {
		bundle = append(bundle, part...)
		if len(part) > 0 && part[len(part)-1] != '\n' {
			bundle = append(bundle, '\n')
		}
	}
	return bundle
}

// Credentials are a parsed Bundle.
type Credentials struct {
	Certificate tls.Certificate
	CA          *x509.Certificate
	// Roots holds CA alone.
	Roots *x509.CertPool
}

// ParseBundle checks that the key fits the certificate and that the CA signed it. It ignores the
// clock, which may be wrong while a node boots.
func ParseBundle(bundle []byte) (Credentials, error) {
	if block, _ := pem.Decode(bundle); block == nil {
		return Credentials{}, errors.New("parse credentials: not PEM")
	}
	pair, err := tls.X509KeyPair(bundle, bundle)
	if err != nil {
		return Credentials{}, fmt.Errorf("parse credentials: %w", err)
	}
	if len(pair.Certificate) < 2 {
		return Credentials{}, errors.New("parse credentials: no CA follows the certificate")
	}
	ca, err := x509.ParseCertificate(pair.Certificate[1])
	if err != nil {
		return Credentials{}, fmt.Errorf("parse CA: %w", err)
	}
	if err := pair.Leaf.CheckSignatureFrom(ca); err != nil {
		return Credentials{}, fmt.Errorf("check certificate against its CA: %w", err)
	}
	pair.Certificate = slices.Clip(pair.Certificate[:1])
	roots := x509.NewCertPool()
	roots.AddCert(ca)
	return Credentials{Certificate: pair, CA: ca, Roots: roots}, nil
}
