// Package kube reaches the new cluster's API on its control planes' own addresses, applies objects to
// it, and observes it.
package kube

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"sync"
	"time"

	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

const (
	apiPort = 6443
	// serverName is in every API server's certificate, whatever address it is reached on.
	serverName = "kubernetes"
	// FieldManager owns the fields that Furrow writes.
	FieldManager = "furrow"

	retryInterval = 250 * time.Millisecond
	probeTimeout  = 4 * time.Second
	// A connection that is silent for pingAfter is pinged, and closed if pingTimeout passes too.
	pingAfter   = 2 * time.Second
	pingTimeout = 4 * time.Second
)

// Client talks to whichever control plane answers. It is safe for concurrent use.
type Client struct {
	// Config makes further clients that share the same connection and failover. Its credentials are
	// inside its Transport, so it cannot be written out as a kubeconfig.
	Config  *rest.Config
	Typed   kubernetes.Interface
	Dynamic dynamic.Interface

	metadata metadata.Interface
	route    *route
	// fresh opens a new connection for each request.
	fresh http.RoundTripper
	// resources caches a metav1.APIResource for each schema.GroupVersionKind.
	resources sync.Map
}

// New makes a client with a kubeconfig's credentials; its server is ignored. endpoints gives the
// control planes' present addresses: it is called for each request, from any goroutine, and must not
// block. New opens no connection.
func New(kubeconfig []byte, endpoints func() []netip.Addr) (*Client, error) {
	config, err := clientcmd.RESTConfigFromKubeConfig(kubeconfig)
	if err != nil {
		return nil, fmt.Errorf("read the cluster's kubeconfig: %w", err)
	}
	return FromConfig(config, endpoints)
}

// FromConfig is New with the credentials of a config, such as rest.InClusterConfig's.
func FromConfig(config *rest.Config, endpoints func() []netip.Addr) (*Client, error) {
	pooled, err := newTransport(config, true)
	if err != nil {
		return nil, err
	}
	c := &Client{route: &route{transport: pooled, endpoints: endpoints, port: apiPort}}
	if c.fresh, err = newTransport(config, false); err != nil {
		return nil, err
	}
	c.Config = &rest.Config{
		Host:           fmt.Sprintf("https://%s:%d", serverName, apiPort),
		Transport:      c.route,
		UserAgent:      FieldManager,
		QPS:            -1,
		WarningHandler: rest.NoWarnings{},
	}
	if c.Typed, err = kubernetes.NewForConfig(c.Config); err != nil {
		return nil, fmt.Errorf("make the Kubernetes client: %w", err)
	}
	if c.Dynamic, err = dynamic.NewForConfig(c.Config); err != nil {
		return nil, fmt.Errorf("make the dynamic client: %w", err)
	}
	if c.metadata, err = metadata.NewForConfig(c.Config); err != nil {
		return nil, fmt.Errorf("make the metadata client: %w", err)
	}
	return c, nil
}

// ProbeAddress checks that an address, such as the VIP, serves this cluster's API certificate and is
// ready. It connects anew each time, so it sees whoever has the address now. A stranger's
// certificate gives a *tls.CertificateVerificationError, and the stranger is sent no credentials.
func (c *Client) ProbeAddress(ctx context.Context, address netip.Addr) error {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	return probe(ctx, c.fresh, netip.AddrPortFrom(address, c.route.port))
}

func newTransport(config *rest.Config, keepAlive bool) (http.RoundTripper, error) {
	config = rest.CopyConfig(config)
	config.ServerName = serverName
	tlsConfig, err := rest.TLSConfigFor(config)
	if err != nil {
		return nil, fmt.Errorf("load the cluster's certificates: %w", err)
	}
	transport, err := rest.HTTPWrappersForConfig(config, &http.Transport{
		Proxy:               config.Proxy,
		DialContext:         (&net.Dialer{Timeout: probeTimeout}).DialContext,
		TLSClientConfig:     tlsConfig,
		TLSHandshakeTimeout: probeTimeout,
		DisableKeepAlives:   !keepAlive,
		IdleConnTimeout:     30 * time.Second,
		ForceAttemptHTTP2:   true,
		HTTP2:               &http.HTTP2Config{SendPingTimeout: pingAfter, PingTimeout: pingTimeout},
	})
	if err != nil {
		return nil, fmt.Errorf("load the cluster's credentials: %w", err)
	}
	return transport, nil
}

// sleep waits for d, and reports false if ctx ended first.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
