package state

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/furrow-dev/furrow/protocol"
	agentv1 "github.com/furrow-dev/furrow/protocol/furrow/agent/v1"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// newIssuer returns a CA that issues bundles which expire in the given year.
func newIssuer(t *testing.T) func(node string, year int) []byte {
	public, key, err := ed25519.GenerateKey(nil)
	check(t, err)
	ca := &x509.Certificate{IsCA: true, BasicConstraintsValid: true}
	caDER, err1 := x509.CreateCertificate(rand.Reader, ca, ca, public, key)
	keyDER, err2 := x509.MarshalPKCS8PrivateKey(key)
	check(t, errors.Join(err1, err2))
	encode := func(kind string, der []byte) []byte { return pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}) }
	return func(node string, year int) []byte {
		leaf := &x509.Certificate{DNSNames: []string{protocol.NodeIdentity(node, 1)}, NotAfter: time.Date(year, 1, 1, 0, 0, 0, 0, time.UTC)}
		der, err := x509.CreateCertificate(rand.Reader, leaf, ca, public, key)
		check(t, err)
		return protocol.Bundle(encode("CERTIFICATE", der), encode("CERTIFICATE", caDER), encode("PRIVATE KEY", keyDER))
	}
}

func load(t *testing.T, dir string, first []byte) *Credential {
	t.Helper()
	check(t, os.WriteFile(filepath.Join(dir, protocol.AgentFile), first, 0o600))
	credential, err := LoadCredential(dir, protocol.AgentFile)
	check(t, err)
	return credential
}

func expiry(c *Credential) int { return c.Current().Certificate.Leaf.NotAfter.Year() }

func TestRenewalMustKeepTheIdentity(t *testing.T) {
	issue := newIssuer(t)
	credential := load(t, t.TempDir(), issue("cp-0", 2030))
	for name, bundle := range map[string][]byte{
		"another node": issue("cp-1", 2031),
		"another CA":   newIssuer(t)("cp-0", 2031),
		"cut short":    issue("cp-0", 2031)[:600],
	} {
		if credential.Renew(bundle) == nil {
			t.Errorf("%s: accepted", name)
		}
	}
	check(t, credential.Renew(issue("cp-0", 2029)))
	if got := expiry(credential); got != 2030 {
		t.Errorf("the certificate lasts until %d, want the first one", got)
	}
}

func TestRenewalOutlastsABootButNotANewIdentity(t *testing.T) {
	issue, dir := newIssuer(t), t.TempDir()
	credential := load(t, dir, issue("cp-0", 2030))
	check(t, credential.Renew(issue("cp-0", 2032)))
	if info, err := os.Stat(credential.renewedPath); err != nil || info.Mode() != 0o600 {
		t.Errorf("the renewal is stored as %v (%v), want mode 0600", info, err)
	}
	if got := expiry(load(t, dir, issue("cp-0", 2030))); got != 2032 {
		t.Errorf("after a boot the certificate lasts until %d, want 2032", got)
	}
	if got := expiry(load(t, dir, issue("cp-1", 2031))); got != 2031 {
		t.Errorf("as another node the certificate lasts until %d, want 2031", got)
	}
	check(t, os.WriteFile(credential.renewedPath, []byte("junk"), 0o600))
	if got := expiry(load(t, dir, issue("cp-0", 2030))); got != 2030 {
		t.Errorf("with a damaged renewal the certificate lasts until %d, want 2030", got)
	}
}

func TestBadOrdersLeaveTheLastInForce(t *testing.T) {
	dir := t.TempDir()
	check(t, os.WriteFile(filepath.Join(dir, "orders.pb"), []byte("junk"), 0o600))
	orders := LoadOrders(dir, slog.New(slog.DiscardHandler))
	check(t, orders.Replace(&agentv1.Orders{ProbeAddresses: []string{"192.0.2.9", "192.0.2.9"}}))
	if orders.Replace(&agentv1.Orders{ProbeAddresses: []string{"vip"}}) == nil {
		t.Error("accepted a name as an address")
	}
	if got := (<-orders.Follow(t.Context())).Probe; len(got) != 1 || got[0].String() != "192.0.2.9" {
		t.Errorf("probing %v, want 192.0.2.9 once", got)
	}
}
