// Package state is what the agent keeps on the node's disk: its credentials and its last orders.
package state

import (
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/furrow-dev/furrow/protocol"
	agentv1 "github.com/furrow-dev/furrow/protocol/furrow/agent/v1"
)

// Credential is a certificate that can be renewed while it is in use.
//
// Talos writes the first one anew at every boot, so a renewal is kept in a file beside it.
type Credential struct {
	renewedPath string
	renewing    sync.Mutex
	current     atomic.Pointer[protocol.Credentials]
}

// LoadCredential reads the named bundle, or its renewal if that has the same identity and lasts longer.
func LoadCredential(dir, name string) (*Credential, error) {
	first, err := readBundle(filepath.Join(dir, name))
	if err != nil {
		return nil, fmt.Errorf("%w (the machine config's files must provide it)", err)
	}
	c := &Credential{renewedPath: filepath.Join(dir, "renewed-"+name)}
	c.current.Store(&first)
	// Without a usable renewal the first certificate serves, and the coordinator renews it again.
	renewed, err := readBundle(c.renewedPath)
	if err == nil && sameIdentity(first, renewed) == nil && outlasts(renewed, first) {
		c.current.Store(&renewed)
	}
	return c, nil
}

// Current returns the credentials for a new connection.
func (c *Credential) Current() *protocol.Credentials { return c.current.Load() }

// Validity is the lifetime of the current certificate.
func (c *Credential) Validity() *agentv1.Validity {
	leaf := c.Current().Certificate.Leaf
	return &agentv1.Validity{NotBefore: timestamppb.New(leaf.NotBefore), NotAfter: timestamppb.New(leaf.NotAfter)}
}

// Renew stores the bundle and then uses it. It refuses another identity or CA, and ignores a
// certificate that does not outlast the current one, as when two coordinators renew at once.
func (c *Credential) Renew(bundle []byte) error {
	renewed, err := protocol.ParseBundle(bundle)
	if err != nil {
		return err
	}
	c.renewing.Lock()
	defer c.renewing.Unlock()
	if err := sameIdentity(*c.Current(), renewed); err != nil {
		return err
	}
	if !outlasts(renewed, *c.Current()) {
		return nil
	}
	if err := writeFile(c.renewedPath, bundle); err != nil {
		return err
	}
	c.current.Store(&renewed)
	return nil
}

func readBundle(path string) (protocol.Credentials, error) {
	bundle, err := os.ReadFile(path)
	if err != nil {
		return protocol.Credentials{}, fmt.Errorf("read credentials: %w", err)
	}
	credentials, err := protocol.ParseBundle(bundle)
	if err != nil {
		return protocol.Credentials{}, fmt.Errorf("read %s: %w", path, err)
	}
	return credentials, nil
}

func outlasts(a, b protocol.Credentials) bool {
	return a.Certificate.Leaf.NotAfter.After(b.Certificate.Leaf.NotAfter)
}

func sameIdentity(a, b protocol.Credentials) error {
	if !a.CA.Equal(b.CA) {
		return errors.New("the certificate is from another CA")
	}
	if was, is := identity(a.Certificate.Leaf), identity(b.Certificate.Leaf); !slices.Equal(was, is) {
		return fmt.Errorf("the certificate is for %q, not %q", is, was)
	}
	return nil
}

// identity is a node's name, or a Talos client's roles.
func identity(certificate *x509.Certificate) []string {
	return slices.Concat(certificate.DNSNames, certificate.Subject.Organization)
}
