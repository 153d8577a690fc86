// Package traefik stands in for a Traefik that has no routes.
package traefik

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"strings"

	"github.com/furrow-dev/furrow/e2e/internal/addons/pki"
	"github.com/furrow-dev/furrow/e2e/internal/addons/pod"
)

// Run answers 404 on each --entryPoints.NAME.address, over TLS on websecure, and /ping on traefik.
func Run(ctx context.Context, c pod.Container) error {
	certificate, err := pki.Untrusted("TRAEFIK DEFAULT CERT")
	if err != nil {
		return err
	}
	for _, arg := range c.Args {
		name, address, ok := strings.Cut(strings.TrimPrefix(arg, "--entryPoints."), ".address=")
		if !ok {
			continue
		}
		listener, err := net.Listen("tcp", strings.TrimSuffix(address, "/tcp"))
		if err != nil {
			return fmt.Errorf("build entry point %s: %w", name, err)
		}
		if name == "websecure" {
			listener = tls.NewListener(listener, &tls.Config{Certificates: []tls.Certificate{*certificate}, MinVersion: tls.VersionTLS12})
		}
		pod.ServeOn(ctx, listener, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if name != "traefik" || r.URL.Path != "/ping" {
				c.Lab.Request("ingress-request", name, r.Method+" "+r.Host+r.URL.Path)
				http.NotFound(w, r)
			}
		}))
	}
	<-ctx.Done()
	return nil
}
