// Package upstream stands in for the public Helm repositories, release files and image registries, under their real names.
package upstream

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"slices"
	"time"

	"github.com/google/go-containerregistry/pkg/registry"

	"github.com/furrow-dev/furrow/e2e/internal/addons/control"
	"github.com/furrow-dev/furrow/e2e/internal/addons/pki"
	"github.com/furrow-dev/furrow/e2e/internal/events"
	"github.com/furrow-dev/furrow/e2e/internal/faults"
)

// WritableRegistry accepts pushes from anyone, and keeps them in memory.
const WritableRegistry = "registry.lab.internal"

// Options says what a server serves.
type Options struct {
	// Dir is the lab's directory, for events and faults.
	Dir string
	// Realistic adds the assumed delays, which Seed varies.
	Realistic bool
	Seed      uint64
	// Authority signs the hosts' certificates.
	Authority *pki.Authority
	// Addon is the contents of the furrow-lab-addon binary.
	Addon []byte
	// FluxFile is the path of the furrow-lab-flux binary.
	FluxFile string
	// CRDDir, or a directory in it, may hold upstream's own CRDs as GROUP_PLURAL.yaml, to serve in place of the minimal ones.
	CRDDir string
}

// Hosts returns every name that a server answers for.
func Hosts() []string {
	hosts := slices.Concat(registryHosts(), chartHosts(), []string{control.Host, GitHost, assetHost})
	slices.Sort(hosts)
	return slices.Compact(hosts)
}

type server struct {
	options  Options
	log      *events.Log
	faults   control.State
	chosen   choice
	delays   delays
	images   *imageStore
	charts   []packedChart
	writable http.Handler

	trusted, untrusted *tls.Certificate
}

// Serve answers on listener until ctx ends.
func Serve(ctx context.Context, listener net.Listener, options Options) error {
	eventLog, err := events.Open(options.Dir, "upstream")
	if err != nil {
		return err
	}
	defer eventLog.Close()
	s, err := newServer(options, eventLog, controlAddress(listener.Addr()))
	if err != nil {
		return err
	}
	board := faults.NewBoard(options.Dir)
	s.faults.Update(board.Active())
	go board.Watch(ctx, s.faults.Update)

	// HTTP/1 only, so that aborting a request closes its connection.
	var protocols http.Protocols
	protocols.SetHTTP1(true)
	web := &http.Server{
		Handler:           s,
		Protocols:         &protocols,
		TLSConfig:         &tls.Config{GetCertificate: s.certificate, MinVersion: tls.VersionTLS12},
		ReadHeaderTimeout: time.Minute,
		ErrorLog:          log.New(io.Discard, "", 0), // failed handshakes are what some faults are for
	}
	defer context.AfterFunc(ctx, func() { web.Close() })()
	eventLog.Condition("upstream-serving", listener.Addr().String(), "")
	if err := web.ServeTLS(listener, "", ""); !errors.Is(err, http.ErrServerClosed) {
		return fmt.Errorf("serve on %s: %w", listener.Addr(), err)
	}
	return nil
}

func newServer(options Options, eventLog *events.Log, controlAddress string) (*server, error) {
	s := &server{
		options:  options,
		log:      eventLog,
		delays:   delays{enabled: options.Realistic, seed: options.Seed},
		writable: registry.New(registry.Logger(log.New(io.Discard, "", 0))),
	}
	env := []string{control.AddressEnv + "=" + controlAddress, control.CAEnv + "=" + string(options.Authority.CertPEM)}
	var errs [4]error
	s.images, errs[0] = newImageStore(options, env)
	s.charts, errs[1] = packCharts(options)
	s.trusted, errs[2] = options.Authority.Issue(Hosts()...)
	s.untrusted, errs[3] = pki.Untrusted(Hosts()...)
	return s, errors.Join(errs[:]...)
}

// controlAddress prefers the listener's own address, since a pod may have no resolver that works.
func controlAddress(listening net.Addr) string {
	host, port, _ := net.SplitHostPort(listening.String())
	if net.ParseIP(host).IsUnspecified() {
		host = control.Host
	}
	return net.JoinHostPort(host, port)
}

func (s *server) certificate(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
	if s.cutOff(hello.ServerName) {
		return nil, errors.Join(net.ErrClosed, hello.Conn.Close())
	}
	if !slices.Contains(registryHosts(), hello.ServerName) {
		return s.trusted, nil
	}
	name := canonicalRegistry(hello.ServerName)
	if err := s.stall(hello.Context(), name); err != nil {
		return nil, err
	}
	if covers(s.faults.Faults(), faults.PullBadCertificate, name) {
		s.log.Condition("untrusted-certificate-served", name, "")
		return s.untrusted, nil
	}
	return s.trusted, nil
}

func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch host := withoutPort(r.Host); {
	case host == control.Host:
		s.serveControl(w, r)
	case s.cutOff(host):
		panic(http.ErrAbortHandler)
	case host == GitHost:
		s.serveGit(w, r)
	case host == Mirror:
		s.serveMirror(w, r)
	case slices.Contains(registryHosts(), host):
		s.serveRegistry(w, r, canonicalRegistry(host))
	default:
		s.serveFile(w, r, host+r.URL.Path)
	}
}

func withoutPort(address string) string {
	if host, _, err := net.SplitHostPort(address); err == nil {
		return host
	}
	return address
}

// origin is the detail of a request's event.
func origin(r *http.Request) string { return r.Method + " from " + withoutPort(r.RemoteAddr) }
