//go:build linux

package site

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httputil"
	"time"
)

// serveProxy runs a forward HTTP proxy on the proxy host, for as long as the lab lives.
func (s *Site) serveProxy() error {
	var listener net.Listener
	err := s.proxy.Do(func() (err error) {
		listener, err = net.Listen("tcp4", ProxyAddress+":3128")
		return err
	})
	if err != nil {
		return fmt.Errorf("serve the HTTP proxy: %w", err)
	}
	forward := &httputil.ReverseProxy{Rewrite: func(*httputil.ProxyRequest) {}, Transport: &http.Transport{DialContext: s.dialFromProxy}}
	server := &http.Server{ReadHeaderTimeout: time.Minute, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.config.Log.Request("proxy", r.Host, r.Method+" from "+r.RemoteAddr)
		if r.Method == http.MethodConnect {
			s.tunnel(w, r)
		} else {
			forward.ServeHTTP(w, r)
		}
	})}
	go server.Serve(listener) //nolint:errcheck // it ends with the lab
	return nil
}

// dialFromProxy looks the name up first, since only the calling thread enters the host.
func (s *Site) dialFromProxy(ctx context.Context, _, address string) (conn net.Conn, err error) {
	resolved, err := net.ResolveTCPAddr("tcp4", address)
	if err != nil {
		return nil, err
	}
	err = s.proxy.Do(func() (err error) {
		conn, err = (&net.Dialer{Timeout: 10 * time.Second}).DialContext(ctx, "tcp4", resolved.String())
		return err
	})
	return conn, err
}

func (s *Site) tunnel(w http.ResponseWriter, r *http.Request) {
	far, err := s.dialFromProxy(r.Context(), "tcp", r.Host)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadGateway)
		return
	}
	defer far.Close()
	near, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer near.Close()
	// A failure on either side ends the tunnel, which is all that there is to tell the other.
	_, _ = io.WriteString(near, "HTTP/1.1 200 Connection established\r\n\r\n")
	go func() {
		_, _ = io.Copy(far, buffered)
		_ = far.Close()
	}()
	_, _ = io.Copy(near, far)
}
