package cilium

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"

	"github.com/google/renameio/v2"
	"github.com/vishvananda/netlink"

	"github.com/furrow-dev/furrow/e2e/internal/addons/hostnet"
	"github.com/furrow-dev/furrow/e2e/internal/addons/kube"
	"github.com/furrow-dev/furrow/e2e/internal/addons/pod"
)

const (
	cniFile = "/host/etc/cni/net.d/05-cilium.conflist"
	// routeProtocol marks the agent's routes, so that it can remove those of nodes that have gone.
	routeProtocol = 80
)

// Init is each of the agent's init containers, named by its first argument.
func Init(args []string) error {
	if slices.Contains(args, "mount-cgroup") {
		return fmt.Errorf("mount cgroup2 at %s on the host: operation not permitted", os.Getenv("CGROUP_ROOT"))
	}
	return checkCapabilities()
}

type agent struct {
	pod.Container
	node string
	// rules is the last nft script that was applied.
	rules string
}

// Agent gives its node a pod network, and Service addresses if it is to replace kube-proxy.
func Agent(ctx context.Context, c pod.Container) error {
	if err := errors.Join(checkCapabilities(), checkHost()); err != nil {
		return err
	}
	if mode := os.Getenv("CILIUM_IPAM"); mode != "kubernetes" {
		return fmt.Errorf("ipam mode %q: the lab has only ipam.mode=kubernetes", mode)
	}
	if err := connect(ctx, c.API); err != nil {
		return err
	}
	a := &agent{Container: c, node: os.Getenv("K8S_NODE_NAME")}
	running, fail := context.WithCancelCause(ctx)
	defer fail(nil)

	loop := c.API.NewLoop()
	nodes := kube.Watch[kube.Node](running, loop, kube.Path("v1", "", "nodes"))
	var started sync.Once
	loop.Run(running, func(running context.Context) error {
		self, _ := nodes.Get(a.node)
		if !self.Spec.PodCIDR.IsValid() {
			slog.Warn("Waiting for k8s node information", "error", "required IPv4 PodCIDR not available")
			return nil
		}
		if err := errors.Join(a.translate(running, self, nodes.Items()), route(self, nodes.Items())); err != nil {
			return err
		}
		started.Do(func() { go func() { fail(a.serve(running, self.Spec.PodCIDR)) }() })
		return nil
	})
	if ctx.Err() != nil {
		return nil
	}
	return context.Cause(running)
}

// serve writes the CNI configuration, which makes the node Ready, once the datapath is up.
func (a *agent) serve(ctx context.Context, podCIDR netip.Prefix) error {
	var stopped <-chan error
	if os.Getenv("CILIUM_KUBE_PROXY_REPLACEMENT") == "true" {
		var err error
		if stopped, err = startProxy(ctx, a.node, podCIDR); err != nil {
			return err
		}
		a.Lab.Condition("service-addresses-live", a.node, "")
	}
	if err := renameio.WriteFile(cniFile, []byte(cniConfig(podCIDR)), 0o600); err != nil {
		return fmt.Errorf("write CNI configuration: %w", err)
	}
	a.Lab.Condition("cni-configured", a.node, podCIDR.String())
	if err := pod.Healthy(ctx, "127.0.0.1:9879"); err != nil {
		return err
	}
	select {
	case err := <-stopped:
		return err
	case <-ctx.Done():
		return nil
	}
}

func (a *agent) translate(ctx context.Context, self kube.Node, nodes []kube.Node) error {
	rules := masquerade(self.Spec.PodCIDR, nodes)
	if rules == a.rules || os.Getenv("CILIUM_ENABLE_IPV4_MASQUERADE") != "true" {
		return nil
	}
	nft := exec.CommandContext(ctx, programsDir+"/nft", "-f", "-")
	nft.Stdin = strings.NewReader(rules)
	if output, err := nft.CombinedOutput(); err != nil {
		return fmt.Errorf("install masquerade rules: %w: %s", err, output)
	}
	a.rules = rules
	return nil
}

// route sends each other node's pod addresses to that node.
func route(self kube.Node, nodes []kube.Node) error {
	stale, err := netlink.RouteListFiltered(netlink.FAMILY_V4, &netlink.Route{Protocol: routeProtocol}, netlink.RT_FILTER_PROTOCOL)
	if err != nil {
		return fmt.Errorf("list routes: %w", err)
	}
	for _, node := range nodes {
		if node.Name == self.Name || !node.Spec.PodCIDR.IsValid() || !node.InternalIP().IsValid() {
			continue
		}
		stale = slices.DeleteFunc(stale, func(r netlink.Route) bool { return r.Dst.String() == node.Spec.PodCIDR.String() })
		want := &netlink.Route{Dst: hostnet.IPNet(node.Spec.PodCIDR), Gw: node.InternalIP().AsSlice(), Protocol: routeProtocol}
		if failure := netlink.RouteReplace(want); failure != nil {
			err = errors.Join(err, fmt.Errorf("route to node %s: %w", node.Name, failure))
		}
	}
	for _, r := range stale {
		err = errors.Join(err, netlink.RouteDel(&r))
	}
	return err
}
