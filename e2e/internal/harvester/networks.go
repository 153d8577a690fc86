package harvester

import (
	"context"
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	kubevirtv1 "kubevirt.io/api/core/v1"
)

// The site's VLAN, as Harvester's hosts reach it.
const (
	siteClusterNetwork = "vmnet"
	siteVLAN           = "40"
)

// syncNetwork labels a network. Its ready label says only that some host carries the cluster network.
func (c *controller) syncNetwork(ctx context.Context, w *world, nad *network) error {
	var config struct {
		Bridge string
		VLAN   int
	}
	if nad.Labels[clusterNetworkKey] != "" || json.Unmarshal([]byte(nad.Spec.Config), &config) != nil || config.Bridge == "" {
		return nil //nolint:nilerr // upstream leaves a network that it cannot read without labels
	}
	clusterNetwork := strings.TrimSuffix(config.Bridge, "-br")
	carried := slices.ContainsFunc(w.nodes, func(node *corev1.Node) bool { return node.Labels[networkPrefix+clusterNetwork] == "true" })
	labels := fields{clusterNetworkKey: clusterNetwork, networkPrefix + "type": "UntaggedNetwork", networkPrefix + "ready": strconv.FormatBool(carried)}
	if config.VLAN != 0 {
		labels[networkPrefix+"type"], labels[networkPrefix+"vlan-id"] = "L2VlanNetwork", strconv.Itoa(config.VLAN)
	}
	return c.api.networks.patch(ctx, nad, "", fields{"metadata": fields{"labels": labels}})
}

// onSiteVLAN reports whether an interface of a VM is bridged to the one VLAN that leads anywhere.
func (w *world) onSiteVLAN(vmi *kubevirtv1.VirtualMachineInstance, nic string) bool {
	namespace, name := splitReference(multusNetwork(&vmi.Spec, nic), vmi.Namespace)
	nad := find(w.networks, namespace, name)
	return nad != nil && nad.isSiteVLAN()
}

func (n *network) isSiteVLAN() bool {
	return n.Labels[clusterNetworkKey] == siteClusterNetwork && n.Labels[networkPrefix+"vlan-id"] == siteVLAN
}
