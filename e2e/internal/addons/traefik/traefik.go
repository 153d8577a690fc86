// Package traefik stands in for Traefik with its Kubernetes Ingress provider.
package traefik

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/furrow-dev/furrow/e2e/internal/addons/kube"
	"github.com/furrow-dev/furrow/e2e/internal/addons/pki"
	"github.com/furrow-dev/furrow/e2e/internal/addons/pod"
)

const networking = "networking.k8s.io/v1"

type proxy struct {
	pod.Container
	ingresses *kube.Cache[ingress]
	classes   *kube.Cache[class]
	services  *kube.Cache[service]
	slices    *kube.Cache[endpointSlice]
	fallback  *tls.Certificate
	turn      atomic.Uint32
}

// Run routes requests on each --entryPoints.NAME.address, over TLS on websecure, and answers /ping on traefik.
func Run(ctx context.Context, c pod.Container) (err error) {
	p, loop := &proxy{Container: c}, c.API.NewLoop()
	if p.fallback, err = pki.Untrusted("TRAEFIK DEFAULT CERT"); err != nil {
		return err
	}
	p.ingresses = kube.Watch[ingress](ctx, loop, kube.Path(networking, "", "ingresses"))
	p.classes = kube.Watch[class](ctx, loop, kube.Path(networking, "", "ingressclasses"))
	p.services = kube.Watch[service](ctx, loop, kube.Path("v1", "", "services"))
	p.slices = kube.Watch[endpointSlice](ctx, loop, kube.Path("discovery.k8s.io/v1", "", "endpointslices"))
	var published string
	for _, arg := range c.Args {
		if name, address, ok := strings.Cut(strings.TrimPrefix(arg, "--entryPoints."), ".address="); ok {
			err = errors.Join(err, p.listen(ctx, name, strings.TrimSuffix(address, "/tcp")))
		} else if key, ok := strings.CutPrefix(arg, "--providers.kubernetesingress.ingressendpoint.publishedservice="); ok {
			published = key
		}
	}
	if err == nil {
		loop.Run(ctx, func(ctx context.Context) error { return p.publish(ctx, published) })
	}
	return err
}

func (p *proxy) listen(ctx context.Context, name, address string) error {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return fmt.Errorf("build entry point %s: %w", name, err)
	}
	if name == "websecure" {
		listener = tls.NewListener(listener, &tls.Config{GetCertificate: p.certificate, MinVersion: tls.VersionTLS12})
	}
	pod.ServeOn(ctx, listener, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case name != "traefik":
			p.Lab.Request("ingress-request", name, r.Method+" "+r.Host+r.URL.Path)
			p.forward(w, r)
		case r.URL.Path != "/ping":
			http.NotFound(w, r)
		}
	}))
	return nil
}

func (p *proxy) forward(w http.ResponseWriter, r *http.Request) {
	host := (&url.URL{Host: r.Host}).Hostname()
	servers, found := route(p.own(), p.services.Items(), p.slices.Items(), host, r.URL.Path)
	switch {
	case !found:
		http.NotFound(w, r)
	case len(servers) == 0:
		http.Error(w, "no available server", http.StatusServiceUnavailable)
	default:
		next := servers[int(p.turn.Add(1))%len(servers)]
		httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: next}).ServeHTTP(w, r)
	}
}

// own returns the Ingresses that name one of Traefik's classes, or no class.
func (p *proxy) own() []ingress {
	return slices.DeleteFunc(p.ingresses.Items(), func(i ingress) bool {
		if i.Spec.IngressClassName == "" {
			return !slices.Contains([]string{"", "traefik"}, i.Annotations["kubernetes.io/ingress.class"])
		}
		named, _ := p.classes.Get(i.Spec.IngressClassName)
		return named.Spec.Controller != "traefik.io/ingress-controller"
	})
}

func (p *proxy) certificate(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
	for _, i := range p.own() {
		for _, entry := range i.Spec.TLS {
			var secret kube.Secret
			if entry.SecretName == "" || p.API.Get(hello.Context(), kube.Path("v1", i.Namespace, "secrets", entry.SecretName), &secret) != nil {
				continue
			}
			if pair, err := tls.X509KeyPair(secret.Data["tls.crt"], secret.Data["tls.key"]); err == nil && pair.Leaf.VerifyHostname(hello.ServerName) == nil {
				return &pair, nil
			}
		}
	}
	return p.fallback, nil
}

// publish copies the address of Traefik's own Service to the status of its Ingresses.
func (p *proxy) publish(ctx context.Context, key string) (err error) {
	source, _ := p.services.Get(key)
	for _, i := range p.own() {
		if len(source.Status.LoadBalancer.Ingress) > 0 && !reflect.DeepEqual(i.Status, source.Status) {
			path := kube.Path(networking, i.Namespace, "ingresses", i.Name, "status")
			err = errors.Join(err, kube.Ignore(http.StatusNotFound, p.API.Merge(ctx, path, kube.Fields{"status": source.Status})))
		}
	}
	return err
}
