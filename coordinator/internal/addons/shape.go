package addons

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/netip"
	"strings"
	"text/template"

	corev1 "k8s.io/api/core/v1"

	"github.com/furrow-dev/furrow/coordinator/internal/kube"
	"github.com/furrow-dev/furrow/coordinator/internal/spec"
	"github.com/furrow-dev/furrow/manifests"
)

// shape is what the catalogue's templates know of the cluster.
type shape struct {
	Facts
	KubernetesVersion string
	// Version and Values are those of the addon that is rendered.
	Version string
	Values  json.RawMessage
	// These say what the cluster gets.
	KubeVIP, Cilium, Longhorn, MetalLB bool

	VIP      netip.Addr
	VIPLease string
	Pool     spec.Range

	// These count nodes. Workers leaves out the tainted ones.
	Nodes, Workers, Schedulable, StorageNodes int
	// DataDisks is false when Longhorn shares the system disk.
	DataDisks bool
	DataPath  string
	// Taints are the pools' taints as Longhorn's setting spells them, and Tolerations the same for a pod.
	Taints      string
	Tolerations []corev1.Toleration

	platformShape
	fluxShape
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
		KubeVIP:           s.Network.VIP.IsValid() && s.Network.VIPMode == spec.KubeVIP,
		platformShape:     platformOf(s),
		fluxShape:         fluxOf(s),
		StorageNodes:      len(storage),
		DataPath:          systemDiskPath,
	}
	for _, node := range s.Nodes() {
		cluster.Nodes++
		if node.Schedulable {
			cluster.Schedulable++
		}
		if node.Schedulable && node.Role == spec.Worker {
			cluster.Workers++
		}
	}
	var taints []string
	for _, taint := range s.Taints() {
		taints = append(taints, taint.String())
		cluster.Tolerations = append(cluster.Tolerations,
			corev1.Toleration{Key: taint.Key, Value: taint.Value, Effect: corev1.TaintEffect(taint.Effect)})
	}
	cluster.Taints = strings.Join(taints, ";")
	if len(storage) > 0 && len(storage[0].Volumes) > 0 {
		cluster.DataDisks, cluster.DataPath = true, storage[0].Volumes[0].MountPath()
	}
	return cluster
}

// render fills in one of the catalogue's files.
func (s shape) render(file string) ([]byte, error) {
	functions := template.FuncMap{
		"min": func(a, b int) int { return min(a, b) },
		"json": func(value any) (string, error) {
			encoded, err := json.Marshal(value)
			return string(encoded), err
		},
	}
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
