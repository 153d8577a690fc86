// Package pki issues the serving certificates of the lab's hosts and webhooks.
package pki

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"time"
)

const lifetime = 365 * 24 * time.Hour

// Authority is a certificate authority with its key.
type Authority struct {
	CertPEM, KeyPEM []byte
	pair            tls.Certificate
}

// Load reads an authority from PEM.
func Load(certPEM, keyPEM []byte) (*Authority, error) {
	pair, err := tls.X509KeyPair(certPEM, keyPEM)
	if err != nil {
		return nil, fmt.Errorf("load certificate authority: %w", err)
	}
	return &Authority{CertPEM: certPEM, KeyPEM: keyPEM, pair: pair}, nil
}

// New makes a self-signed authority.
func New(name string) (*Authority, error) {
	cert, key, err := Sign(Request{CommonName: name, IsCA: true}, nil)
	if err != nil {
		return nil, fmt.Errorf("make authority %s: %w", name, err)
	}
	return Load(cert, key)
}

// Issue returns a serving certificate for one or more DNS names.
func (a *Authority) Issue(names ...string) (*tls.Certificate, error) {
	cert, key, err := Sign(Request{CommonName: names[0], DNSNames: names}, a)
	if err != nil {
		return nil, fmt.Errorf("issue certificate of %s: %w", names[0], err)
	}
	pair, err := tls.X509KeyPair(cert, key)
	return &pair, err
}

// Request is what a certificate is to say.
type Request struct {
	CommonName string
	DNSNames   []string
	IsCA       bool
}

// Sign returns a new key and its certificate, for servers and clients, as PEM. With no issuer it signs itself.
func Sign(request Request, issuer *Authority) (certPEM, keyPEM []byte, err error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, nil, fmt.Errorf("generate key: %w", err)
	}
	cert := template(request.CommonName)
	cert.DNSNames, cert.IsCA, cert.BasicConstraintsValid = request.DNSNames, request.IsCA, true
	cert.ExtKeyUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth}
	if cert.KeyUsage = x509.KeyUsageDigitalSignature; request.IsCA {
		cert.KeyUsage |= x509.KeyUsageCertSign
	}
	parent, signer := cert, crypto.PrivateKey(key)
	if issuer != nil {
		parent, signer = issuer.pair.Leaf, issuer.pair.PrivateKey
	}
	certDER, certErr := x509.CreateCertificate(rand.Reader, cert, parent, key.Public(), signer)
	keyDER, keyErr := x509.MarshalPKCS8PrivateKey(key)
	if err := errors.Join(certErr, keyErr); err != nil {
		return nil, nil, fmt.Errorf("sign certificate: %w", err)
	}
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}), nil
}

// Untrusted returns a certificate for the names from an authority that nobody knows.
func Untrusted(names ...string) (*tls.Certificate, error) {
	stranger, err := New("intercepting proxy")
	if err != nil {
		return nil, err
	}
	return stranger.Issue(names...)
}

func template(name string) *x509.Certificate {
	now := time.Now()
	return &x509.Certificate{Subject: pkix.Name{CommonName: name}, NotBefore: now.Add(-time.Hour), NotAfter: now.Add(lifetime)}
}
