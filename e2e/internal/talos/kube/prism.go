package kube

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"time"

	"github.com/furrow-dev/furrow/e2e/internal/talos/system"
)

// runPrism is KubePrism. With no discovery service it knows only the local API server, which it
// prefers as the nearest, and the cluster endpoint.
func (k *Kubernetes) runPrism(ctx context.Context) {
	system.Follow(ctx, k.sys, func() (int, bool) {
		if prism := k.sys.Config.Get().Machine().Features().KubePrism(); prism.Enabled() {
			return prism.Port(), true
		}
		return 0, true
	}, func(ctx context.Context, port int) {
		if port == 0 {
			return
		}
		k.holdPrism(ctx)
		listener, err := net.Listen("tcp", fmt.Sprintf("127.0.0.1:%d", port))
		if k.sys.Logs.Report("k8s.KubePrismController", err); err != nil {
			return
		}
		context.AfterFunc(ctx, func() { listener.Close() })
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go k.relay(ctx, client)
		}
	})
}

// holdPrism keeps the port of a rebooted node closed, in the fast profile, until there is an API behind it.
// kubelet retries a connection that is accepted and dropped for 20 s, and starts no static pod meanwhile.
func (k *Kubernetes) holdPrism(ctx context.Context) {
	if _, err := os.Stat(kubeletCertificate); err != nil || !k.sys.Timing.Fast {
		return
	}
	answers := func(upstream string) bool { return system.Reachable(ctx, upstream) == nil }
	for !slices.ContainsFunc(k.upstreams(), answers) {
		if !system.Sleep(ctx, k.sys.Timing.Retry) {
			return
		}
	}
}

func (k *Kubernetes) upstreams() []string {
	cluster := k.sys.Config.Get().Cluster()
	endpoint := net.JoinHostPort(cluster.Endpoint().Hostname(), cmp.Or(cluster.Endpoint().Port(), "443"))
	if k.sys.IsControlPlane() {
		return []string{fmt.Sprintf("127.0.0.1:%d", cluster.LocalAPIServerPort()), endpoint}
	}
	return []string{endpoint}
}

func (k *Kubernetes) relay(ctx context.Context, client net.Conn) {
	defer client.Close()
	// Keep-alives find a connection whose far end went with the VIP.
	dialer := net.Dialer{Timeout: 2 * time.Second, KeepAliveConfig: net.KeepAliveConfig{Enable: true, Idle: 5 * time.Second, Interval: 2 * time.Second, Count: 5}}
	for _, upstream := range k.upstreams() {
		if server, err := dialer.DialContext(ctx, "tcp", upstream); err == nil {
			splice(client, server)
			return
		}
	}
}

// splice copies both ways until either side ends.
func splice(client, server net.Conn) {
	go func() {
		_, _ = io.Copy(server, client)
		server.Close()
	}()
	_, _ = io.Copy(client, server)
}
