package cilium

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"time"
)

// programsDir is where the lab's nodes keep kube-proxy and nft for pods.
const programsDir = "/usr/local/lab/bin"

// startProxy runs the real kube-proxy. It returns once the kubernetes Service's address answers, with a
// channel that tells when kube-proxy ends.
func startProxy(ctx context.Context, node string, podCIDR netip.Prefix) (<-chan error, error) {
	proxy := exec.CommandContext(ctx, programsDir+"/kube-proxy",
		"--proxy-mode=nftables", "--hostname-override="+node, "--cluster-cidr="+podCIDR.String(),
		"--nodeport-addresses=primary", "--metrics-bind-address=", "--healthz-bind-address=127.0.0.1:10256",
		// These belong to the real machine.
		"--conntrack-max-per-core=0", "--conntrack-min=0",
		"--conntrack-tcp-timeout-established=0", "--conntrack-tcp-timeout-close-wait=0", "--oom-score-adj=0")
	proxy.Env = append(os.Environ(), "PATH="+programsDir)
	proxy.Stderr = os.Stderr
	if err := proxy.Start(); err != nil {
		return nil, fmt.Errorf("start service proxy: %w", err)
	}
	stopped := make(chan error, 1)
	go func() { stopped <- fmt.Errorf("service proxy ended: %w", proxy.Wait()) }()

	// The chart overrides KUBERNETES_SERVICE_HOST, but not the kubelet's other name for that address.
	address := net.JoinHostPort(os.Getenv("KUBERNETES_PORT_443_TCP_ADDR"), "443")
	const interval = 200 * time.Millisecond
	for {
		if conn, err := net.DialTimeout("tcp", address, interval); err == nil {
			return stopped, conn.Close()
		}
		select {
		case err := <-stopped:
			return nil, err
		case <-time.After(interval):
		}
	}
}
