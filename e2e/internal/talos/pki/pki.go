// Package pki issues the certificates that a Talos node derives from the authorities in its config.
package pki

import (
	"crypto/tls"
	stdx509 "crypto/x509"
	"fmt"
	"net"
	"slices"
	"time"

	"github.com/siderolabs/crypto/x509"
)

// Pair is a certificate and its key, in PEM.
type Pair = x509.PEMEncodedCertificateAndKey

const (
	defaultLifetime = 365 * 24 * time.Hour
	backdating      = 10 * time.Second
)

// Subject says whom a certificate names and what it is for.
type Subject struct {
	CommonName string
	Groups     []string
	// Names are addresses and DNS names.
	Names          []string
	Server, Client bool
	// From is the issuer's clock, and defaults to now. Lifetime defaults to a year.
	From     time.Time
	Lifetime time.Duration
}

// NewAuthority makes a root with the subject that every Talos root has.
func NewAuthority() (*Pair, error) {
	ca, err := x509.NewSelfSignedCertificateAuthority(x509.Organization("talos"))
	if err != nil {
		return nil, fmt.Errorf("make authority: %w", err)
	}
	return x509.NewCertificateAndKeyFromCertificateAuthority(ca), nil
}

// Issue makes a new key and has the authority sign it.
func Issue(authority *Pair, subject Subject) (*Pair, error) {
	if authority == nil {
		return nil, fmt.Errorf("issue certificate %s: the config has no authority for it", subject.CommonName)
	}
	ca, err := x509.NewCertificateAuthorityFromCertificateAndKey(authority)
	if err != nil {
		return nil, fmt.Errorf("issue certificate %s: %w", subject.CommonName, err)
	}
	pair, err := x509.NewKeyPair(ca, subject.Options()...)
	if err != nil {
		return nil, fmt.Errorf("issue certificate %s: %w", subject.CommonName, err)
	}
	return x509.NewCertificateAndKeyFromKeyPair(pair), nil
}

// IssueTLS is Issue for a certificate that stays in memory.
func IssueTLS(authority *Pair, subject Subject) (*tls.Certificate, error) {
	pair, err := Issue(authority, subject)
	if err != nil {
		return nil, err
	}
	certificate, err := tls.X509KeyPair(pair.Crt, pair.Key)
	if err != nil {
		return nil, fmt.Errorf("load certificate %s: %w", subject.CommonName, err)
	}
	return &certificate, nil
}

// Options spells the subject for Talos's certificate library.
func (s Subject) Options() []x509.Option {
	var (
		addresses []net.IP
		hosts     []string
		usages    []stdx509.ExtKeyUsage
	)
	for _, name := range slices.Compact(slices.Sorted(slices.Values(s.Names))) {
		if ip := net.ParseIP(name); ip != nil {
			addresses = append(addresses, ip)
		} else if name != "" {
			hosts = append(hosts, name)
		}
	}
	if s.Server {
		usages = append(usages, stdx509.ExtKeyUsageServerAuth)
	}
	if s.Client {
		usages = append(usages, stdx509.ExtKeyUsageClientAuth)
	}
	if s.From.IsZero() {
		s.From = time.Now()
	}
	if s.Lifetime == 0 {
		s.Lifetime = defaultLifetime
	}
	return []x509.Option{
		x509.CommonName(s.CommonName), x509.Organization(s.Groups...),
		x509.IPAddresses(addresses), x509.DNSNames(hosts),
		x509.KeyUsage(stdx509.KeyUsageDigitalSignature), x509.ExtKeyUsage(usages),
		x509.NotBefore(s.From.Add(-backdating)), x509.NotAfter(s.From.Add(s.Lifetime)),
	}
}

// Roots joins an issuing authority's certificate with the others that are accepted.
func Roots(issuing *Pair, accepted []*x509.PEMEncodedCertificate) []byte {
	var roots []byte
	if issuing != nil {
		roots = append(roots, issuing.Crt...)
	}
	for _, other := range accepted {
		roots = append(roots, other.Crt...)
	}
	return roots
}

// Pool holds the certificates in roots.
func Pool(roots []byte) *stdx509.CertPool {
	pool := stdx509.NewCertPool()
	pool.AppendCertsFromPEM(roots)
	return pool
}
