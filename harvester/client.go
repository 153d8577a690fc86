package harvester

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"kubevirt.io/client-go/kubevirt"
	kubevirtclient "kubevirt.io/client-go/kubevirt/typed/core/v1"
)

const (
	// requestTimeout leaves room for Harvester's webhooks, and for listing a large cluster's pods.
	requestTimeout = 30 * time.Second
	// retryDelay is the pause before a watch or a lost write is tried again.
	retryDelay = time.Second
	// pollInterval paces the short waits that run without Observe: for deletions, and for the Lease.
	pollInterval = 500 * time.Millisecond
)

// Client acts for one cluster on one Harvester. It is safe for concurrent use.
type Client struct {
	target Target
	server *url.URL
	kube   kubernetes.Interface
	vms    kubevirtclient.VirtualMachineInterface
	// answered is set once the server has served a request, which proves its address right.
	answered atomic.Bool

	mu sync.Mutex
	// rejected is closed, and replaced, when the credentials stop being accepted.
	rejected chan struct{}
	// image starts as the target's. imageChanged is closed, and replaced, when it changes.
	image        ImageSource
	imageChanged chan struct{}
}

// Connect prepares a client. It sends nothing.
func Connect(kubeconfig []byte, target Target) (*Client, error) {
	config, err := clientcmd.RESTConfigFromKubeConfig(kubeconfig)
	if err != nil {
		return nil, fmt.Errorf("use Harvester kubeconfig: %w", err)
	}
	transport, err := newTransport(config)
	if err != nil {
		return nil, fmt.Errorf("use Harvester kubeconfig: %w", err)
	}
	client, err := newClient(config, transport, target)
	if err != nil {
		return nil, fmt.Errorf("connect to Harvester: %w", err)
	}
	return client, nil
}

func newClient(config *rest.Config, transport http.RoundTripper, target Target) (*Client, error) {
	if target.Cluster == "" || target.Namespace == "" {
		return nil, errors.New("the target needs a cluster name and a namespace")
	}
	config.QPS = -1
	config.UserAgent = creator
	config.ContentType = runtime.ContentTypeJSON
	config.WarningHandlerWithContext = rest.NoWarnings{}
	server, _, err := rest.DefaultServerUrlFor(config)
	if err != nil {
		return nil, err
	}
	transport, err = rest.HTTPWrappersForConfig(config, transport)
	if err != nil {
		return nil, err
	}
	httpClient := &http.Client{Transport: transport}
	kube, err := kubernetes.NewForConfigAndClient(config, httpClient)
	if err != nil {
		return nil, err
	}
	virt, err := kubevirt.NewForConfigAndClient(config, httpClient)
	if err != nil {
		return nil, err
	}
	return &Client{
		target: target, server: server, kube: kube,
		vms:      virt.KubevirtV1().VirtualMachines(target.Namespace),
		rejected: make(chan struct{}),
		image:    ImageSource{Reference: target.Image}, imageChanged: make(chan struct{}),
	}, nil
}

// newTransport differs from client-go's in noticing a dead connection in seconds, not in 45 of them.
func newTransport(config *rest.Config) (*http.Transport, error) {
	tlsConfig, err := rest.TLSConfigFor(config)
	if err != nil {
		return nil, err
	}
	proxy := config.Proxy
	if proxy == nil {
		proxy = http.ProxyFromEnvironment
	}
	return &http.Transport{
		Proxy:                 proxy,
		DialContext:           dial,
		TLSClientConfig:       tlsConfig,
		TLSHandshakeTimeout:   10 * time.Second,
		ResponseHeaderTimeout: requestTimeout,
		IdleConnTimeout:       time.Minute,
		MaxIdleConnsPerHost:   32,
		ForceAttemptHTTP2:     true,
		HTTP2:                 &http.HTTP2Config{SendPingTimeout: 3 * time.Second, PingTimeout: 5 * time.Second},
	}, nil
}

func dial(ctx context.Context, network, address string) (net.Conn, error) {
	dialer := net.Dialer{
		Timeout:         4 * time.Second,
		KeepAliveConfig: net.KeepAliveConfig{Enable: true, Idle: 4 * time.Second, Interval: 2 * time.Second, Count: 3},
	}
	if _, err := netip.ParseAddrPort(address); err != nil {
		// The timeout covers the lookup too, in which a dead first resolver costs five seconds.
		dialer.Timeout = 10 * time.Second
	}
	return dialer.DialContext(ctx, network, address)
}

// call makes one request with a time limit and without client-go's logging, and explains its error.
func (c *Client) call(ctx context.Context, verb string, kind kind, request func(context.Context) error) error {
	limited, cancel := context.WithTimeout(quiet(ctx), requestTimeout)
	defer cancel()
	err := request(limited)
	if err == nil {
		c.answered.Store(true)
		return nil
	}
	if ctx.Err() != nil && !errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return context.Cause(ctx)
	}
	return c.explain(verb, kind, err)
}

func quiet(ctx context.Context) context.Context { return logr.NewContext(ctx, logr.Discard()) }

// nextRejection returns a channel that is closed when a request's credentials are next rejected.
func (c *Client) nextRejection() <-chan struct{} {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.rejected
}

func (c *Client) announceRejection() {
	c.mu.Lock()
	defer c.mu.Unlock()
	close(c.rejected)
	c.rejected = make(chan struct{})
}

// locate splits a namespace/name reference. A bare name is in the target's namespace.
func (t Target) locate(reference string) (namespace, name string) {
	if namespace, name, ok := strings.Cut(reference, "/"); ok {
		return namespace, name
	}
	return t.Namespace, reference
}

// qualify writes a reference as namespace/name.
func (t Target) qualify(reference string) string {
	namespace, name := t.locate(reference)
	return namespace + "/" + name
}

func sleep(ctx context.Context, d time.Duration) error {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-timer.C:
		return nil
	}
}
