package web

import (
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"sync"
	"time"

	"github.com/furrow-dev/furrow/coordinator/internal/pki"
)

// Servers is a set of HTTP servers that end together.
type Servers struct {
	Log     *slog.Logger
	servers []*http.Server
	running sync.WaitGroup
}

// Serve starts a server on the listener, with TLS unless config is nil.
func (s *Servers) Serve(listener net.Listener, config *tls.Config, handler http.Handler) {
	server := &http.Server{
		Handler: handler, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: time.Minute,
		ErrorLog: slog.NewLogLogger(s.Log.Handler(), slog.LevelDebug),
	}
	if config != nil {
		listener = tls.NewListener(listener, config)
	}
	s.servers = append(s.servers, server)
	s.running.Go(func() {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			s.Log.Error("serve", "address", listener.Addr(), "error", err)
		}
	})
}

// Close stops every server at once.
func (s *Servers) Close() {
	for _, server := range s.servers {
		_ = server.Close() // only the listener's own close can fail
	}
	s.running.Wait()
}

// TLS presents a certificate for the address that address returns. It issues a new one when that
// changes, and long before one expires.
func TLS(authority pki.Authority, address func() netip.Addr) *tls.Config {
	const reissueAfter = 30 * 24 * time.Hour
	var (
		mu        sync.Mutex
		current   *tls.Certificate
		issuedFor netip.Addr
		issuedAt  time.Time
	)
	return &tls.Config{MinVersion: tls.VersionTLS13, GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
		mu.Lock()
		defer mu.Unlock()
		if wanted := address(); current == nil || wanted != issuedFor || time.Since(issuedAt) > reissueAfter {
			certificate, err := authority.ServerCertificate(wanted)
			if err != nil {
				return nil, err
			}
			current, issuedFor, issuedAt = &certificate, wanted, time.Now()
		}
		return current, nil
	}}
}
