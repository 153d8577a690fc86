// Package talos makes a cluster's Talos secrets and machine configs, observes its nodes through the
// Talos API, and acts on them. Every action first proves which machine it is talking to.
package talos

import (
	"crypto/x509"
	"errors"
	"fmt"
	"time"

	"github.com/siderolabs/talos/pkg/machinery/config"
	"github.com/siderolabs/talos/pkg/machinery/config/generate/secrets"
	"github.com/siderolabs/talos/pkg/machinery/constants"
	"go.yaml.in/yaml/v3"

	"github.com/furrow-dev/furrow/coordinator/internal/spec"
)

// backdate is how far a node's clock may be behind and still accept our certificates. A node that
// cannot reach its time server must stay reachable, so that it can say so.
const backdate = 24 * time.Hour

// Cluster is one cluster's Talos side. It holds no connections and is safe for concurrent use.
type Cluster struct {
	spec     spec.Spec
	contract *config.VersionContract
	bundle   *secrets.Bundle
	ca       *x509.Certificate
	port     uint16
	timing   timing
}

// NewSecrets makes a secrets bundle for a Talos version, in the format of talosctl's secrets.yaml.
func NewSecrets(version string) ([]byte, error) {
	contract, err := contractFor(version)
	if err != nil {
		return nil, err
	}
	bundle, err := secrets.NewBundle(backdatedClock{}, contract)
	if err != nil {
		return nil, fmt.Errorf("generate Talos secrets: %w", err)
	}
	return yaml.Marshal(bundle)
}

// Open returns the cluster that a secrets bundle and a spec describe. It contacts nothing.
func Open(secretsYAML []byte, s spec.Spec) (*Cluster, error) {
	contract, err := contractFor(s.Talos.Version)
	if err != nil {
		return nil, err
	}
	bundle := &secrets.Bundle{Clock: backdatedClock{}}
	if yaml.Unmarshal(secretsYAML, bundle) != nil {
		// The parser's own message quotes its input.
		return nil, errors.New("read Talos secrets: they are not in the format of talosctl's secrets.yaml")
	}
	if err := bundle.Validate(); err != nil {
		return nil, fmt.Errorf("read Talos secrets: %s", redact(err.Error()))
	}
	ca, err := bundle.Certs.OS.GetCert()
	if err != nil {
		return nil, fmt.Errorf("read the Talos CA: %w", err)
	}
	return &Cluster{spec: s, contract: contract, bundle: bundle, ca: ca, port: constants.ApidPort, timing: defaultTiming()}, nil
}

func contractFor(version string) (*config.VersionContract, error) {
	contract, err := config.ParseContractFromVersion(version)
	if err != nil {
		return nil, fmt.Errorf("read talos.version: %w", err)
	}
	if !contract.MultidocNetworkConfigSupported() {
		return nil, fmt.Errorf("talos.version %s is too old: use v1.12 or later", version)
	}
	return contract, nil
}

type backdatedClock struct{}

func (backdatedClock) Now() time.Time { return time.Now().Add(-backdate) }

// timing holds the package's intervals and deadlines. A node that falls silent is noticed within
// heartbeat + heartbeatTimeout + connect.
type timing struct {
	connect, handshake          time.Duration
	retry, retryForeign         time.Duration
	heartbeat, heartbeatTimeout time.Duration
	unsettled, settled, poll    time.Duration
	call                        time.Duration
}

func defaultTiming() timing {
	return timing{
		connect: 2 * time.Second, handshake: 4 * time.Second,
		retry: 250 * time.Millisecond, retryForeign: 2 * time.Second,
		heartbeat: 3 * time.Second, heartbeatTimeout: 4 * time.Second,
		unsettled: time.Second, settled: 15 * time.Second, poll: 4 * time.Second,
		call: 30 * time.Second,
	}
}
