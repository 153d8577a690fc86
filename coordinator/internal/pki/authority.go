// Package pki is a cluster's Furrow certificate authority. It issues three kinds of certificate,
// none of which passes for another: a node's, the coordinator's as a client, and the coordinator's
// as a server.
package pki

import (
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

const (
	// backdate keeps a node whose clock is behind from refusing a new certificate.
	backdate      = 24 * time.Hour
	leafLife      = 365 * 24 * time.Hour
	authorityLife = 20 * leafLife
)

// Authority is a cluster's CA. KeyPEM is a secret.
type Authority struct {
	CertPEM []byte `json:"cert"`
	KeyPEM  []byte `json:"key"`
}

// KeyPair is a certificate and its secret key.
type KeyPair struct {
	CertPEM []byte
	KeyPEM  []byte
}

// NewAuthority makes the CA of the cluster with that UID.
func NewAuthority(clusterUID string) (Authority, error) {
	if clusterUID == "" {
		return Authority{}, errors.New("create certificate authority: the cluster UID is empty")
	}
	pair, err := create(&x509.Certificate{
		Subject:               pkix.Name{Organization: []string{"furrow"}, CommonName: "furrow " + clusterUID},
		KeyUsage:              x509.KeyUsageCertSign,
		BasicConstraintsValid: true,
		IsCA:                  true,
		MaxPathLenZero:        true,
	}, authorityLife, nil)
	return Authority(pair), err
}

// NewGossipKey makes a key for the agents' gossip.
func NewGossipKey() []byte {
	key := make([]byte, 32)
	rand.Read(key)
	return key
}

func (a Authority) issue(template *x509.Certificate) (KeyPair, error) {
	signer, err := tls.X509KeyPair(a.CertPEM, a.KeyPEM)
	if err != nil {
		return KeyPair{}, fmt.Errorf("load certificate authority: %w", err)
	}
	template.Subject = pkix.Name{Organization: []string{"furrow"}, CommonName: template.Subject.CommonName}
	template.KeyUsage = x509.KeyUsageDigitalSignature
	return create(template, leafLife, &signer)
}

func (a Authority) issueTLS(template *x509.Certificate) (tls.Certificate, error) {
	pair, err := a.issue(template)
	if err != nil {
		return tls.Certificate{}, err
	}
	return tls.X509KeyPair(pair.CertPEM, pair.KeyPEM)
}

// create makes a key and its certificate, which is self-signed when signer is nil.
func create(template *x509.Certificate, life time.Duration, signer *tls.Certificate) (KeyPair, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return KeyPair{}, fmt.Errorf("generate key: %w", err)
	}
	if signer == nil {
		signer = &tls.Certificate{Leaf: template, PrivateKey: key}
	}
	now := time.Now()
	template.NotBefore, template.NotAfter = now.Add(-backdate), now.Add(life)
	certificate, err := x509.CreateCertificate(rand.Reader, template, signer.Leaf, key.Public(), signer.PrivateKey)
	if err != nil {
		return KeyPair{}, fmt.Errorf("sign certificate %q: %w", template.Subject.CommonName, err)
	}
	encoded, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return KeyPair{}, fmt.Errorf("encode key: %w", err)
	}
	return KeyPair{
		CertPEM: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}),
		KeyPEM:  pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: encoded}),
	}, nil
}
