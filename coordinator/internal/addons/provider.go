package addons

import (
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/cluster-api/cmd/clusterctl/client/yamlprocessor"
	clusterctl "sigs.k8s.io/cluster-api/cmd/clusterctl/config"
)

// The labels by which clusterctl finds a provider's objects, and the kinds that it moves.
const (
	clusterctlLabel = "clusterctl.cluster.x-k8s.io"
	inventoryLabel  = "clusterctl.cluster.x-k8s.io/core"
	providerLabel   = "cluster.x-k8s.io/provider"
)

// provider is a Cluster API provider, as clusterctl's inventory knows it.
type provider struct {
	Name string `json:"name"`
	Type string `json:"type"`
	// Label is the name of its inventory record.
	Label string `json:"label"`
}

// providerObjects returns what `clusterctl init` would install from a provider's components, inventory
// included. clusterctl's own processing would also move every subject of a binding into the provider's
// namespace, and so take from the core controller the rights that Steward's provider gives it.
func (a Addon) providerObjects(components []byte) ([]*unstructured.Unstructured, error) {
	unset := func(string) (string, error) { return "", errors.New("not set") }
	components, err := yamlprocessor.NewSimpleProcessor().Process(components, unset)
	if err != nil {
		return nil, fmt.Errorf("fill in its variables: %w", err)
	}
	objects, err := decodeObjects(components)
	if err != nil {
		return nil, err
	}
	inventory, err := decodeObjects(clusterctl.ClusterctlAPIManifest)
	if err != nil {
		return nil, err
	}
	record := &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "clusterctl.cluster.x-k8s.io/v1alpha3", "kind": "Provider",
		"metadata":     map[string]any{"name": a.provider.Label, "namespace": a.Namespace},
		"providerName": a.provider.Name, "type": a.provider.Type, "version": a.Manifest.Version,
	}}
	for _, object := range slices.Concat(inventory, []*unstructured.Unstructured{record}) {
		object.SetLabels(with(with(object.GetLabels(), clusterctlLabel, ""), inventoryLabel, "inventory"))
	}
	objects = append(objects, record)
	for _, object := range objects {
		object.SetLabels(with(with(object.GetLabels(), clusterctlLabel, ""), providerLabel, a.provider.Label))
	}
	return append(inventory, objects...), nil
}
