package harvester

import (
	"encoding/json"
	"net/netip"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	networkPrefix            = "network.harvesterhci.io/"
	annotationStorageNetwork = "storage-network.settings.harvesterhci.io"
)

// networkObject is a NetworkAttachmentDefinition. Harvester keeps all that matters in its metadata.
type networkObject struct {
	metav1.ObjectMeta `json:"metadata"`
}

func (t Target) describeNetwork(networks []networkObject) Network {
	namespace, name := t.locate(t.Network)
	var candidates []candidate
	for i := range networks {
		o := &networks[i]
		if o.Namespace == namespace && o.Name == name {
			return o.describe()
		}
		if !o.isStorageNetwork() {
			candidates = append(candidates, candidate{label: o.Namespace + "/" + o.Name, names: []string{o.Name}})
		}
	}
	return Network{Known: true, Nearest: nearest(name, candidates)}
}

func (o *networkObject) isStorageNetwork() bool {
	return metav1.HasAnnotation(o.ObjectMeta, annotationStorageNetwork)
}

func (o *networkObject) describe() Network {
	network := Network{
		Known: true, Found: true, Name: o.Namespace + "/" + o.Name,
		Ready:          o.Labels[networkPrefix+"ready"] != "false",
		ClusterNetwork: o.Labels[networkPrefix+"clusternetwork"],
		StorageNetwork: o.isStorageNetwork(),
		ManagedDHCP:    o.Labels[networkPrefix+"ippool-name"] != "",
	}
	var route struct {
		CIDR         string `json:"cidr"`
		Gateway      string `json:"gateway"`
		Connectivity string `json:"connectivity"`
		Outdated     bool   `json:"outdated"`
	}
	if json.Unmarshal([]byte(o.Annotations[networkPrefix+"route"]), &route) != nil || route.Outdated {
		return network
	}
	network.Connectivity = route.Connectivity
	if cidr, err := netip.ParsePrefix(route.CIDR); err == nil {
		network.CIDR = cidr.Masked()
	}
	network.Gateway, _ = netip.ParseAddr(route.Gateway)
	return network
}
