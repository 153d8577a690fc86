package agentlink

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/siderolabs/talos/pkg/machinery/resources/runtime"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"

	"github.com/furrow-dev/furrow/coordinator/internal/agentpod"
	"github.com/furrow-dev/furrow/coordinator/internal/snapshot"
	"github.com/furrow-dev/furrow/protocol"
	agentv1 "github.com/furrow-dev/furrow/protocol/furrow/agent/v1"
)

// watchAs returns the error of asking the host's agent for a report with that client certificate.
func (h *host) watchAs(certificate tls.Certificate) error {
	config, err := h.authority.AgentTLS(h.config.Node, h.config.Incarnation)
	check(h.t, err)
	config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &certificate, nil }
	target := netip.AddrPortFrom(h.config.Address, protocol.AgentPort).String()
	conn, err := grpc.NewClient("passthrough:///"+target, grpc.WithNoProxy(), grpc.WithTransportCredentials(credentials.NewTLS(config)))
	check(h.t, err)
	defer conn.Close()
	ctx, cancel := context.WithTimeout(h.t.Context(), patience)
	defer cancel()
	stream, err := agentv1.NewAgentServiceClient(conn).Watch(ctx)
	if err == nil {
		_, err = stream.Recv()
	}
	return err
}

func testStrangers(t *testing.T, v *vlan) {
	h := v.addHost(10)
	h.run(&Orders{})
	ours, err1 := v.authority.CoordinatorCertificate()
	theirs, err2 := newAuthority(t).CoordinatorCertificate()
	registry, err3 := v.authority.ServerCertificate(ip("192.0.2.1"))
	check(t, errors.Join(err1, err2, err3))
	if err := h.watchAs(ours); err != nil {
		t.Errorf("a second coordinator of the cluster was refused: %v", err)
	}
	for name, certificate := range map[string]tls.Certificate{
		"no certificate":                {},
		"another cluster's coordinator": theirs,
		"another node":                  nodeCertificate(t, v.authority, "node-11", 1),
		"the image registry":            registry,
	} {
		if h.watchAs(certificate) == nil {
			t.Errorf("the agent reported to %s", name)
		}
	}
}

func testRestart(t *testing.T, v *vlan) {
	h, orders := v.addHost(10), &Orders{}
	check(t, orders.Set(Order{Probe: []netip.Addr{ip("192.0.2.1")}}))
	owner, standby := observe(t, h.config, orders), observe(t, h.config, &Orders{})
	owner.await("a closed port", func(a snapshot.Agent) bool { return strings.Contains(a.Error, "refused") })
	kill := h.startAgent()
	owner.await("the verdict", answers("192.0.2.1", 1))
	first := standby.await("the verdict at the standby", answers("192.0.2.1", 1))
	owner.stop()
	standby.await("a heartbeat", func(a snapshot.Agent) bool { return a.ReportedAt.Sub(first.ReportedAt) > time.Second })

	kill()
	lost := standby.await("the loss", failed)
	h.startAgent()
	standby.await("the stored orders at work", func(a snapshot.Agent) bool {
		return a.Connected && a.Since.After(lost.Since) && answers("192.0.2.1", 1)(a)
	})
}

// shortenCertificate leaves the agent's first certificate with an hour to live.
func (h *host) shortenCertificate() {
	path := filepath.Join(h.dir, protocol.AgentFile)
	bundle, err := os.ReadFile(path)
	check(h.t, err)
	block, rest := pem.Decode(bundle)
	leaf, err1 := x509.ParseCertificate(block.Bytes)
	ca, err2 := tls.X509KeyPair(h.authority.CertPEM, h.authority.KeyPEM)
	check(h.t, errors.Join(err1, err2))
	leaf.NotAfter = time.Now().Add(time.Hour)
	block.Bytes, err = x509.CreateCertificate(rand.Reader, leaf, ca.Leaf, leaf.PublicKey, ca.PrivateKey)
	check(h.t, errors.Join(err, os.WriteFile(path, append(pem.EncodeToMemory(block), rest...), 0o600)))
}

func testRenewal(t *testing.T, v *vlan) {
	const month = 30 * 24 * time.Hour
	h := v.addHost(10)
	h.writeFiles(-time.Minute)
	h.shortenCertificate()
	h.startTalos(stage(runtime.MachineStageRunning))
	kill := h.startAgent()
	renewed := func(a snapshot.Agent) bool {
		return a.Connected && a.Report.Stage == "running" && time.Until(a.CertificateExpiry) > month && time.Until(a.TalosReaderExpiry) > month
	}

	config := h.config
	config.TalosReader = func() (agentpod.TalosCredentials, error) { return talosReader(v.talosCA, 12*month) }
	o := observe(t, config, &Orders{})
	agent := o.await("both renewed", renewed)
	history := o.all()
	if first := history[slices.IndexFunc(history, connected)]; time.Until(first.CertificateExpiry) > time.Hour || !first.Since.Equal(agent.Since) {
		t.Errorf("went from %+v to %+v, want one stream that began with the old certificate", first, agent)
	}
	o.stop()

	kill()
	h.startAgent()
	after := observe(t, h.config, &Orders{})
	after.await("the renewals after a restart", renewed)
	history = after.all()
	if first := history[slices.IndexFunc(history, connected)]; !first.CertificateExpiry.Equal(agent.CertificateExpiry) {
		t.Errorf("the agent presented a certificate until %v, want the renewed one", first.CertificateExpiry)
	}
}
