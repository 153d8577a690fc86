// Package cilium stands in for Cilium's agent and operator, with routes and nftables in place of eBPF.
package cilium

import (
	"fmt"
	"net/netip"
	"strings"

	"github.com/furrow-dev/furrow/e2e/internal/addons/kube"
)

// cniConfig keeps its leases in /run, since a reboot ends every pod.
func cniConfig(podCIDR netip.Prefix) string {
	return fmt.Sprintf(`{
  "cniVersion": "0.4.0",
  "name": "cilium",
  "plugins": [{
    "type": "ptp",
    "mtu": 1450,
    "ipam": {"type": "host-local", "dataDir": "/run/cilium/ipam", "subnet": %q, "routes": [{"dst": "0.0.0.0/0"}]}
  }]
}
`, podCIDR)
}

// masquerade returns the nft script that hides this node's pods from all but other pods.
func masquerade(podCIDR netip.Prefix, nodes []kube.Node) string {
	var pods []string
	for _, node := range nodes {
		if node.Spec.PodCIDR.IsValid() {
			pods = append(pods, node.Spec.PodCIDR.String())
		}
	}
	return fmt.Sprintf(`add table ip cilium
delete table ip cilium
table ip cilium {
  chain postrouting {
    type nat hook postrouting priority 110
    ip saddr %s ip daddr != { %s } masquerade
  }
}
`, podCIDR, strings.Join(pods, ", "))
}
