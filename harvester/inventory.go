package harvester

import (
	"cmp"
	"context"
	"fmt"
	"slices"
)

// Inventory is what a Harvester offers a new cluster.
type Inventory struct {
	// Networks leaves out the storage network.
	Networks []Network `json:"networks"`
	// Images leaves out those that cannot boot as a disk, and those whose import has failed.
	Images []Image `json:"images"`
}

// TakeInventory lists the networks and images of every namespace or, if the credentials may not, of that one.
func TakeInventory(ctx context.Context, kubeconfig []byte, namespace string) (Inventory, error) {
	c, err := Connect(kubeconfig, Target{Cluster: creator, Namespace: namespace})
	if err != nil {
		return Inventory{}, err
	}
	return c.inventory(ctx)
}

func (c *Client) inventory(ctx context.Context) (Inventory, error) {
	networks, err := listWidely[networkObject](ctx, c, kindNetwork)
	var images []imageObject
	if err == nil {
		images, err = listWidely[imageObject](ctx, c, kindImage)
	}
	if err != nil {
		return Inventory{}, fmt.Errorf("ask Harvester at %s: %w", c.server.Redacted(), err)
	}
	var found Inventory
	for i := range networks {
		if network := networks[i].describe(); !network.StorageNetwork {
			found.Networks = append(found.Networks, network)
		}
	}
	for i := range images {
		if image := images[i].describe(); !image.ISO && !image.Compressed && !image.Failed {
			found.Images = append(found.Images, image)
		}
	}
	slices.SortFunc(found.Networks, func(a, b Network) int { return cmp.Compare(a.Name, b.Name) })
	slices.SortFunc(found.Images, func(a, b Image) int { return cmp.Compare(a.Name, b.Name) })
	return found, nil
}

func listWidely[T any](ctx context.Context, c *Client, k kind) ([]T, error) {
	items, err := list[T](ctx, c, query{kind: k})
	if failure := FailureOf(err); failure != nil && failure.Kind == FailureRightMissing {
		return list[T](ctx, c, c.target.inNamespace(k))
	}
	return items, err
}
