// Package outbound makes the HTTP transport for Furrow's own downloads, on either side of the pivot.
package outbound

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"golang.org/x/net/http/httpproxy"

	"github.com/furrow-dev/furrow/coordinator/internal/spec"
)

// Transport goes through network.proxy, or else the environment's proxy, and trusts network.caRoots beside the
// system's roots.
func Transport(ctx context.Context, s spec.Spec, files spec.Files) (*http.Transport, error) {
	roots, err := rootsOf(ctx, s.Network.CARoots, files)
	if err != nil {
		return nil, fmt.Errorf("trust network.caRoots: %w", err)
	}
	proxy := httpproxy.FromEnvironment()
	if p := s.Network.Proxy; !p.IsZero() {
		proxy = &httpproxy.Config{HTTPProxy: string(p.HTTP), HTTPSProxy: string(cmp.Or(p.HTTPS, p.HTTP)), NoProxy: strings.Join(s.NoProxy(), ",")}
	}
	choose := proxy.ProxyFunc()
	return &http.Transport{
		Proxy:               func(r *http.Request) (*url.URL, error) { return choose(r.URL) },
		DialContext:         (&net.Dialer{Timeout: 30 * time.Second}).DialContext,
		TLSClientConfig:     &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12},
		TLSHandshakeTimeout: 10 * time.Second,
		IdleConnTimeout:     90 * time.Second,
		ForceAttemptHTTP2:   true,
	}, nil
}

// rootsOf returns nil, which means the system's roots, when there are no others.
func rootsOf(ctx context.Context, extra []spec.LocalFile, files spec.Files) (roots *x509.CertPool, err error) {
	if len(extra) > 0 {
		if roots, err = x509.SystemCertPool(); err != nil {
			roots = x509.NewCertPool() // a site may have no use for the public roots
		}
	}
	for _, file := range extra {
		content, err := files.Read(ctx, file)
		if err != nil {
			return nil, err
		}
		if !roots.AppendCertsFromPEM(content) {
			return nil, fmt.Errorf("%s holds no PEM certificate", file.Path)
		}
	}
	return roots, nil
}
