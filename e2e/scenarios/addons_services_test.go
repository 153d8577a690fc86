//go:build e2e

package scenarios

import (
	"testing"
	"time"

	"github.com/furrow-dev/furrow/e2e/internal/operator"
)

// TestKubeletImage fails the pulls that Talos makes for kubelet.
func TestKubeletImage(t *testing.T) {
	const code, kubelet = "ImagePullFailed", "ghcr.io/siderolabs/kubelet"
	chain := startAddonChain(t, "single-node", []string{"pull-unauthorized=ghcr.io"}, addonHoldOffs(code)...)
	mentions := []string{kubelet, "service kubelet"}
	chain.expect(addonFault{name: "kubelet 401", code: code, says: "(401", mentions: mentions, cause: addonAfterEvent("image-pull-refused", kubelet)})
	chain.expect(addonFault{
		name: "kubelet 429", code: code, says: "(429)", mentions: mentions, holdOff: addonHoldOff,
		cause: addonSwap("pull-unauthorized", "pull-rate-limited=ghcr.io"),
	})
	chain.expect(addonFault{name: "kubelet x509", code: code, says: "(x509)", mentions: mentions, cause: addonSwap("pull-rate-limited", "pull-bad-certificate=ghcr.io")})
	// containerd gives a handshake ten seconds.
	chain.expect(addonFault{
		name: "kubelet timeout", code: code, says: "(timeout)", mentions: mentions, holdOff: 10 * time.Second,
		cause: addonSwap("pull-bad-certificate", "pull-hangs=ghcr.io"),
	})
	chain.cluster.Lab.ClearFault("pull-hangs")
	chain.cluster.AwaitStep("etcd")
	chain.onlyExpected()
}

// TestEtcdImage lets the pull succeed before Talos gives up on an image that does not exist.
func TestEtcdImage(t *testing.T) {
	const etcd = "registry.k8s.io/etcd"
	chain := startAddonChain(t, "single-node", []string{"pull-not-found=" + etcd})
	chain.expect(addonFault{
		name: "404", code: "ImagePullFailed", says: "(404)", mentions: []string{etcd, "service etcd"},
		cause: func(c *operator.Cluster) { c.Lab.AwaitEvent(operator.Patience, "image-pull-refused", etcd) },
	})
	chain.cluster.Lab.ClearFault("pull-not-found")
	chain.complete()
}
