package agentlink

import (
	"context"
	"net/netip"
	"sync"
	"testing"
	"time"

	"github.com/siderolabs/crypto/x509"
	"github.com/siderolabs/talos/pkg/machinery/config/generate/secrets"
	"github.com/siderolabs/talos/pkg/machinery/role"

	"github.com/furrow-dev/furrow/coordinator/internal/agentpod"
	"github.com/furrow-dev/furrow/coordinator/internal/pki"
	"github.com/furrow-dev/furrow/coordinator/internal/snapshot"
)

// patience is generous because the machine may be busy. A test that passes never waits it out.
const patience = 45 * time.Second

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newAuthority(t testing.TB) pki.Authority {
	t.Helper()
	authority, err := pki.NewAuthority("uid")
	check(t, err)
	return authority
}

func newTalosCA(t testing.TB) *x509.CertificateAuthority {
	t.Helper()
	ca, err := secrets.NewTalosCA(time.Now().Add(-48 * time.Hour))
	check(t, err)
	return ca
}

// talosReader issues a reader's certificate as Talos does, a day old and with that long left.
func talosReader(ca *x509.CertificateAuthority, left time.Duration) (agentpod.TalosCredentials, error) {
	const age = 24 * time.Hour
	signer := &x509.PEMEncodedCertificateAndKey{Crt: ca.CrtPEM, Key: ca.KeyPEM}
	pair, err := secrets.NewAdminCertificateAndKey(time.Now().Add(-age), signer, role.MakeSet(role.Reader), age+left)
	if err != nil {
		return agentpod.TalosCredentials{}, err
	}
	return agentpod.TalosCredentials{CA: ca.CrtPEM, Cert: pair.Crt, Key: pair.Key}, nil
}

// observer runs a Link and keeps all that it publishes.
type observer struct {
	t    testing.TB
	stop func()

	mu      sync.Mutex
	history []snapshot.Agent
}

func observe(t testing.TB, config Config, orders *Orders) *observer {
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	o := &observer{t: t, stop: func() { cancel(); running.Wait() }}
	running.Go(func() {
		err := Link(ctx, config, orders, func(agent snapshot.Agent) {
			o.mu.Lock()
			defer o.mu.Unlock()
			o.history = append(o.history, agent)
		})
		if err != nil {
			t.Error(err)
		}
	})
	t.Cleanup(o.stop)
	return o
}

func (o *observer) all() []snapshot.Agent {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.history
}

// await returns the latest state, once it meets the condition.
func (o *observer) await(what string, condition func(snapshot.Agent) bool) snapshot.Agent {
	o.t.Helper()
	var last snapshot.Agent
	for started := time.Now(); time.Since(started) < patience; time.Sleep(10 * time.Millisecond) {
		if history := o.all(); len(history) > 0 {
			if last = history[len(history)-1]; condition(last) {
				o.t.Logf("%s: after %v", what, time.Since(started).Round(10*time.Millisecond))
				return last
			}
		}
	}
	o.t.Fatalf("never saw %s; the last state is %+v", what, last)
	return last
}

func connected(agent snapshot.Agent) bool { return agent.Connected }

func failed(agent snapshot.Agent) bool { return !agent.Connected && agent.Error != "" }

func ip(text string) netip.Addr { return netip.MustParseAddr(text) }
