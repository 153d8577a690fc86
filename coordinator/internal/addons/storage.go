package addons

import (
	"context"
	"encoding/json"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/furrow-dev/furrow/coordinator/internal/kube"
	"github.com/furrow-dev/furrow/coordinator/internal/snapshot"
	"github.com/furrow-dev/furrow/coordinator/internal/spec"
)

const (
	systemDiskPath  = "/var/lib/longhorn"
	diskLabel       = "node.longhorn.io/create-default-disk"
	disksAnnotation = "node.longhorn.io/default-disks-config"
	// diskLabel's values: one disk at the default data path, or those that disksAnnotation lists.
	defaultDisk = "true"
	listedDisks = "config"
)

// longhornDisk is an item of disksAnnotation.
type longhornDisk struct {
	Name            string `json:"name"`
	Path            string `json:"path"`
	AllowScheduling bool   `json:"allowScheduling"`
}

// LabelStorage has Longhorn make a disk on each of a node's volumes, which must be mounted, or on its
// system disk if it has none. Longhorn does so only for a node that has no disk yet.
func (i *Installer) LabelStorage(ctx context.Context, node spec.Node) error {
	patch, err := storagePatch(node)
	if err == nil {
		options := metav1.PatchOptions{FieldManager: kube.FieldManager}
		_, err = i.client.Typed.CoreV1().Nodes().Patch(ctx, node.Name, types.MergePatchType, patch, options)
	}
	if err != nil {
		return fmt.Errorf("label node %s for Longhorn: %w", node.Name, err)
	}
	return nil
}

// storagePatch does not list the system disk's path: Longhorn creates the directory of its default
// disk, but expects a listed one to exist.
func storagePatch(node spec.Node) ([]byte, error) {
	metadata := metav1.ObjectMeta{Labels: map[string]string{diskLabel: defaultDisk}}
	if len(node.Volumes) > 0 {
		var disks []longhornDisk
		for _, volume := range node.Volumes {
			disks = append(disks, longhornDisk{Name: volume.Name, Path: volume.MountPath(), AllowScheduling: true})
		}
		listed, err := json.Marshal(disks)
		if err != nil {
			return nil, err
		}
		metadata.Labels[diskLabel] = listedDisks
		metadata.Annotations = map[string]string{disksAnnotation: string(listed)}
	}
	return json.Marshal(metav1.PartialObjectMetadata{ObjectMeta: metadata})
}

// StorageLabelled reports whether LabelStorage has been applied to a node.
func StorageLabelled(node snapshot.KubeNode) bool {
	value := node.Labels[diskLabel]
	return value == defaultDisk || value == listedDisks
}
