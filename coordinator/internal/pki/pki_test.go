package pki

import (
	"crypto/tls"
	"encoding/json"
	"errors"
	"net"
	"net/netip"
	"testing"
	"time"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// certificates returns one of each kind, from an authority that has been through JSON.
func certificates(t *testing.T) (Authority, map[string]tls.Certificate) {
	made, err := NewAuthority("uid")
	check(t, err)
	stored, err := json.Marshal(made)
	check(t, err)
	var authority Authority
	check(t, json.Unmarshal(stored, &authority))
	pair, err1 := authority.NodeCertificate("cp-0", 1)
	node, err2 := tls.X509KeyPair(pair.CertPEM, pair.KeyPEM)
	server, err3 := authority.ServerCertificate(netip.MustParseAddr("192.0.2.1"))
	coordinator, err4 := authority.CoordinatorCertificate()
	check(t, errors.Join(err1, err2, err3, err4))
	return authority, map[string]tls.Certificate{"node": node, "server": server, "coordinator": coordinator}
}

func handshake(t *testing.T, client, server *tls.Config) error {
	listener, err := tls.Listen("tcp", "127.0.0.1:0", server)
	check(t, err)
	defer listener.Close()
	served := make(chan error, 1)
	go func() {
		conn, err := listener.Accept()
		if err == nil {
			err = conn.(*tls.Conn).Handshake()
			conn.Close()
		}
		served <- err
	}()
	conn, err := net.Dial("tcp", listener.Addr().String())
	check(t, err)
	defer conn.Close()
	return errors.Join(tls.Client(conn, client).Handshake(), <-served)
}

func TestNoCertificatePassesForAnother(t *testing.T) {
	authority, all := certificates(t)
	_, foreign := certificates(t)
	for kind, certificate := range foreign {
		all["foreign "+kind] = certificate
	}
	toServer, err1 := authority.ClientTLS()
	toAgent, err2 := authority.AgentTLS("cp-0", 1)
	check(t, errors.Join(err1, err2))
	toRegistry := &tls.Config{RootCAs: toServer.RootCAs, ServerName: "192.0.2.1"}
	guarded := &tls.Config{Certificates: []tls.Certificate{all["server"]}}
	authority.RequireCoordinator(guarded)

	for kind, certificate := range all {
		serving := &tls.Config{Certificates: []tls.Certificate{certificate}}
		calling := toServer.Clone()
		calling.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &certificate, nil }
		for role, test := range map[string]struct {
			client, server *tls.Config
			accepts        string
		}{
			"an agent":      {toAgent, serving, "node"},
			"a server":      {toServer, serving, "server"},
			"the registry":  {toRegistry, serving, "server"},
			"a coordinator": {calling, guarded, "coordinator"},
		} {
			if err := handshake(t, test.client, test.server); (err == nil) != (kind == test.accepts) {
				t.Errorf("the %s certificate as %s: %v", kind, role, err)
			}
		}
	}
}

func TestAWrongClockLocksNobodyOut(t *testing.T) {
	authority, all := certificates(t)
	for _, skew := range []time.Duration{-time.Hour, time.Hour} {
		client, err := authority.AgentTLS("cp-0", 1)
		check(t, err)
		server := &tls.Config{Certificates: []tls.Certificate{all["node"]}, Time: func() time.Time { return time.Now().Add(skew) }}
		authority.RequireCoordinator(server)
		client.Time = server.Time
		if err := handshake(t, client, server); err != nil {
			t.Errorf("with a clock %v out: %v", skew, err)
		}
	}
}

func TestAnEmptyAuthorityTrustsNobody(t *testing.T) {
	authority, all := certificates(t)
	client, err := authority.ClientTLS()
	check(t, err)
	server := &tls.Config{Certificates: []tls.Certificate{all["server"]}}
	Authority{}.RequireCoordinator(server)
	if handshake(t, client, server) == nil {
		t.Error("a coordinator was let in")
	}
}

func TestNodeNameCannotBeAWildcard(t *testing.T) {
	authority, _ := certificates(t)
	for _, name := range []string{"", "*", "CP 0"} {
		if _, err := authority.NodeCertificate(name, 1); err == nil {
			t.Errorf("issued a certificate for %q", name)
		}
	}
}
