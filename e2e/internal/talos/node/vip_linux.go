package node

import (
	"context"
	"fmt"
	"net/netip"
	"strings"

	"github.com/cosi-project/runtime/pkg/state"
	"github.com/siderolabs/talos/pkg/machinery/constants"
	"github.com/siderolabs/talos/pkg/machinery/resources/k8s"

	"github.com/furrow-dev/furrow/e2e/internal/talos/system"
)

// shareAddresses stands for each of the config's VIPs.
func (n *node) shareAddresses(ctx context.Context) {
	system.Follow(ctx, n.sys, func() ([]netip.Addr, bool) {
		if n.sys.Stopping.Get() || !n.sys.Service("etcd").Status().Running {
			return nil, true
		}
		return n.network.VIPs(), true
	}, func(ctx context.Context, vips []netip.Addr) {
		for _, vip := range vips {
			defer system.Start(ctx, func(ctx context.Context) { n.share(ctx, vip) })()
		}
		<-ctx.Done()
	})
}

// share needs a healthy etcd, but no API server.
func (n *node) share(ctx context.Context, vip netip.Addr) {
	key := fmt.Sprintf("%s:vip:election:%s", constants.EtcdRootTalosKey, vip)
	for n.sys.Await(ctx, n.sys.ServiceUp("etcd").Met) {
		err := n.etcd.Campaign(ctx, key, func(ctx context.Context) error {
			ctx, cancel := context.WithCancel(ctx)
			defer cancel()
			if err := n.onAPIServerGone(ctx, cancel); err != nil {
				return err
			}
			return n.network.HoldVIP(ctx, vip)
		})
		if !system.Sleep(ctx, n.sys.Timing.Retry) {
			return
		}
		n.sys.Logs.Report("network.OperatorSpecController", err)
	}
}

// onAPIServerGone calls gone when the API server's pod is no longer reported. One that merely fails stays reported.
func (n *node) onAPIServerGone(ctx context.Context, gone func()) error {
	changes := make(chan state.Event)
	if err := n.sys.Resources.State.WatchKind(ctx, k8s.NewStaticPodStatus(k8s.NamespaceName, "").Metadata(), changes); err != nil {
		return fmt.Errorf("kube-apiserver health wait failure: %w", err)
	}
	go func() {
		for {
			select {
			case <-ctx.Done():
				return
			case change := <-changes:
				if change.Type == state.Destroyed && strings.HasPrefix(change.Resource.Metadata().ID(), "kube-system/kube-apiserver-") {
					gone()
				}
			}
		}
	}()
	return nil
}
