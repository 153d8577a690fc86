package addons

import (
	"bytes"
	"fmt"
	"net/netip"
	"text/template"

	"github.com/furrow-dev/furrow/coordinator/internal/kube"
	"github.com/furrow-dev/furrow/coordinator/internal/spec"
	"github.com/furrow-dev/furrow/manifests"
)

// shape is what the catalogue's templates know of the cluster.
type shape struct {
	Facts
	KubernetesVersion string
	// Cilium, Longhorn and MetalLB say whether the cluster gets that addon.
	Cilium, Longhorn, MetalLB bool

	VIP      netip.Addr
	VIPLease string
	Pool     spec.Range

	// These count nodes.
	Nodes, Workers, Schedulable, StorageNodes int
	// DataDisks is false when Longhorn shares the system disk.
	DataDisks bool
	DataPath  string
}

func shapeOf(s spec.Spec) shape {
	storage := s.StorageNodes()
	cluster := shape{
		KubernetesVersion: s.Kubernetes.Version,
		Cilium:            s.Addons.CNI.Type != spec.None,
		Longhorn:          len(storage) > 0,
		MetalLB:           s.Addons.LoadBalancer.Type != spec.None && !s.Network.LoadBalancerPool.IsZero(),
		VIP:               s.Network.VIP,
		VIPLease:          kube.VIPLease,
		Pool:              s.Network.LoadBalancerPool,
		Workers:           s.Cluster.Workers.Replicas,
		StorageNodes:      len(storage),
		DataPath:          systemDiskPath,
	}
	for _, node := range s.Nodes() {
		cluster.Nodes++
		if node.Schedulable {
			cluster.Schedulable++
		}
	}
	if len(storage) > 0 && len(storage[0].Volumes) > 0 {
		cluster.DataDisks, cluster.DataPath = true, storage[0].Volumes[0].MountPath()
	}
	return cluster
}

// render fills in one of the catalogue's files.
func (s shape) render(file string) ([]byte, error) {
	functions := template.FuncMap{"min": func(a, b int) int { return min(a, b) }}
	parsed, err := template.New(file).Funcs(functions).ParseFS(manifests.FS, "addons/"+file)
	if err != nil {
		return nil, fmt.Errorf("parse %s: %w", file, err)
	}
	var out bytes.Buffer
	if err := parsed.Execute(&out, s); err != nil {
		return nil, fmt.Errorf("render %s: %w", file, err)
	}
	return out.Bytes(), nil
}
