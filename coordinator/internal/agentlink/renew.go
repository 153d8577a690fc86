package agentlink

import (
	"cmp"
	"crypto/x509"
	"errors"
	"fmt"
	"time"

	"github.com/furrow-dev/furrow/coordinator/internal/agentpod"
	"github.com/furrow-dev/furrow/coordinator/internal/snapshot"
	agentv1 "github.com/furrow-dev/furrow/protocol/furrow/agent/v1"
)

// renewalGap is the least time between renewals, whatever an agent claims of its certificates.
const renewalGap = 10 * time.Minute

// validity is a certificate's lifetime, or zero when unknown.
type validity struct{ notBefore, notAfter time.Time }

func convertValidity(v *agentv1.Validity) validity {
	if !v.GetNotBefore().IsValid() || !v.GetNotAfter().IsValid() {
		return validity{}
	}
	return validity{v.GetNotBefore().AsTime(), v.GetNotAfter().AsTime()}
}

// due reports whether the last third of the lifetime has begun.
func (v validity) due(now time.Time) bool {
	return !v.notAfter.IsZero() && v.notAfter.Sub(now) < v.notAfter.Sub(v.notBefore)/3
}

// renewer decides when a node gets new certificates.
type renewer struct {
	agent, talos           validity
	triedAt                time.Time
	ownError, agentFailure string
}

func (r *renewer) connected(presented *x509.Certificate) {
	r.agent = validity{presented.NotBefore, presented.NotAfter}
}

func (r *renewer) reported(credentials *agentv1.Credentials) {
	if credentials == nil {
		return
	}
	r.talos, r.agentFailure = convertValidity(credentials.GetTalos()), clean(credentials.GetError(), maxMessage)
	// The handshake is the proof. The agent's word counts only for a later certificate, which this
	// coordinator or another sent it, and which the next handshake will show.
	if current := convertValidity(credentials.GetAgent()); current.notAfter.After(r.agent.notAfter) {
		r.agent = current
	}
}

// due returns the certificates to send now, or nil.
func (r *renewer) due(config Config, now time.Time) *agentv1.Renewal {
	agent, talos := r.agent.due(now), r.talos.due(now) && config.TalosReader != nil
	if !agent && !talos || now.Sub(r.triedAt) < renewalGap {
		return nil
	}
	r.triedAt, r.ownError = now, ""
	renewal := &agentv1.Renewal{}
	var agentErr, talosErr error
	if agent {
		renewal.Agent, agentErr = agentpod.NodeBundle(config.Authority, config.Node, config.Incarnation)
	}
	if talos {
		renewal.Talos, talosErr = talosBundle(config)
	}
	if err := errors.Join(agentErr, talosErr); err != nil {
		r.ownError = clean(err.Error(), maxMessage)
	}
	return renewal
}

func talosBundle(config Config) ([]byte, error) {
	credentials, err := config.TalosReader()
	if err != nil {
		return nil, fmt.Errorf("issue Talos reader certificate: %w", err)
	}
	return credentials.Bundle()
}

func (r *renewer) describe(agent *snapshot.Agent, now time.Time) {
	agent.CertificateExpiry, agent.TalosReaderExpiry, agent.RenewalError = r.agent.notAfter, r.talos.notAfter, ""
	if r.agent.due(now) || r.talos.due(now) {
		agent.RenewalError = cmp.Or(r.ownError, r.agentFailure)
	}
}
