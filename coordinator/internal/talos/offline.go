package talos

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/siderolabs/talos/pkg/machinery/config"
	"github.com/siderolabs/talos/pkg/machinery/config/configloader"
	"github.com/siderolabs/talos/pkg/machinery/config/generate/secrets"
	"github.com/siderolabs/talos/pkg/machinery/constants"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/furrow-dev/furrow/coordinator/internal/agentpod"
	"github.com/furrow-dev/furrow/coordinator/internal/images"
	"github.com/furrow-dev/furrow/coordinator/internal/mask"
	"github.com/furrow-dev/furrow/coordinator/internal/spec"
	"github.com/furrow-dev/furrow/protocol"
)

// Preview makes machine configs with no cluster: with throwaway keys, and with stand-ins for what is learnt only from
// a running VM.
type Preview struct {
	cluster *Cluster
	files   spec.Contents
}

// NewPreview contacts nothing.
func NewPreview(ctx context.Context, s spec.Spec, files spec.Files) (*Preview, error) {
	contract, err := contractFor(s.Talos.Version)
	if err != nil {
		return nil, err
	}
	contents, err := readLocalFiles(ctx, s, files)
	if err != nil {
		return nil, err
	}
	// Later contracts take an RSA key, which costs a second or more.
	bundle, err := secrets.NewBundle(backdatedClock{}, config.TalosVersion1_6)
	if err != nil {
		return nil, fmt.Errorf("generate throwaway Talos secrets: %w", err)
	}
	bundle.Cluster.ID = mask.Redacted
	return &Preview{cluster: &Cluster{spec: s, contract: contract, bundle: bundle}, files: contents}, nil
}

func (p *Preview) config(node spec.Node) ([]byte, error) {
	s := p.cluster.spec
	n := NodeConfig{
		Node: node, MAC: cmp.Or(node.MAC, "02:00:00:00:00:00"), Endpoint: s.Network.VIP, Address: netip.MustParsePrefix("192.0.2.10/24"), InstallDisk: "/dev/vda",
		Files: []File{{Path: protocol.StateDir + "/credentials", Content: []byte(mask.Redacted)}},
	}
	if first := s.Cluster.ControlPlane.Addresses; !n.Endpoint.IsValid() && len(first) > 0 {
		n.Endpoint = first[0].Addr()
	} else if !n.Endpoint.IsValid() {
		n.Endpoint = n.Address.Addr()
	}
	if s.Agent.Mode == spec.StaticPod {
		n.Pods = []corev1.Pod{agentpod.Static(images.Reference(s.Images.Registry, images.Agent, "sha256:"+strings.Repeat("0", 64)))}
	}
	if s.Images.Registry == "" {
		n.Mirror = Mirror{Endpoints: []string{"https://192.0.2.1:5000"}, CA: p.cluster.bundle.Certs.OS.Crt}
	}
	return p.cluster.machineConfig(n, p.files)
}

// MachineConfig returns the node's config with its keys, certificates and other secrets masked.
func (p *Preview) MachineConfig(node spec.Node, mac string) ([]byte, error) {
	node.MAC = mac
	encoded, err := p.config(node)
	if err != nil {
		return nil, fmt.Errorf("make the machine config of %s: %w", node.Name, err)
	}
	return mask.YAML(encoded)
}

// distinctNodes picks one node for each pool and set of patches. The others' configs differ only in names and addresses.
func distinctNodes(s spec.Spec) []spec.Node {
	seen := map[string]bool{}
	return slices.DeleteFunc(s.Nodes(), func(n spec.Node) bool {
		kind := n.Pool
		for _, p := range s.Talos.Patches {
			kind += " " + strconv.FormatBool(p.AppliesTo(n))
		}
		repeated := seen[kind]
		seen[kind] = true
		return repeated
	})
}

// Check makes each distinct machine config of the spec, and lists what is wrong with them, by key.
func Check(ctx context.Context, s spec.Spec, files spec.Files) []spec.Problem {
	if i := slices.IndexFunc(s.Registries.Mirrors, func(m spec.Mirror) bool { return m.Registry == images.Host }); i >= 0 {
		return []spec.Problem{{Key: fmt.Sprintf("registries.mirrors[%d].registry", i), Message: "is the name under which Furrow serves its own images; use images.registry"}}
	}
	if len(s.Talos.Patches) == 0 && len(s.Registries.Mirrors)+len(s.Registries.Hosts) == 0 && s.Talos.DiscoveryService == "" {
		return nil // the reader's own checks cover the rest
	}
	p, err := NewPreview(ctx, s, files)
	if err != nil {
		return []spec.Problem{{Key: "talos", Message: err.Error()}}
	}
	return p.problems()
}

// problems sets each bad patch aside and tries again, so that all are listed at once.
func (p *Preview) problems() (problems []spec.Problem) {
	s := &p.cluster.spec
	s.Talos.Patches = slices.Clone(s.Talos.Patches)
	for _, node := range distinctNodes(*s) {
		for _, err := p.config(node); err != nil; _, err = p.config(node) {
			bad, ok := errors.AsType[patchError](err)
			if !ok {
				return append(problems, spec.Problem{Key: "talos", Message: fmt.Sprintf("Talos refuses the config of %s: %s; correct the key that it names", node.Name, err)})
			}
			problems = append(problems, spec.Problem{Key: bad.key(), Message: fmt.Sprintf("on %s, it %s", node.Name, bad.message)})
			s.Talos.Patches[bad.index].Node = "/" // no node's name
		}
	}
	return problems
}

// Images lists, sorted, what Talos itself pulls on the nodes: its services, Kubernetes, the installer and the patches' static pods.
func (p *Preview) Images() ([]string, error) {
	s := p.cluster.spec
	defaults := defaultImagesOf(s.Talos.Version)
	list := []string{InstallerImage(s), defaults.pause}
	for _, node := range distinctNodes(s) {
		encoded, err := p.config(node)
		if err != nil {
			return nil, fmt.Errorf("make the machine config of %s: %w", node.Name, err)
		}
		loaded, err := configloader.NewFromBytes(encoded)
		if err != nil {
			return nil, err
		}
		list = append(list, loaded.Machine().Kubelet().Image())
		list = append(list, patchedPodImages(loaded)...)
		if node.Role == spec.ControlPlane {
			list = append(list, controlPlaneImages(loaded, defaults)...)
		}
	}
	slices.Sort(list)
	return slices.Compact(list), nil
}

func patchedPodImages(loaded config.Provider) (list []string) {
	for _, object := range loaded.Machine().Pods() {
		var pod corev1.Pod
		_ = runtime.DefaultUnstructuredConverter.FromUnstructured(object, &pod) // checkPatchedPods has read it
		if pod.Name == agentpod.Name && pod.Namespace == agentpod.Namespace {
			continue
		}
		for _, container := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
			list = append(list, container.Image)
		}
	}
	return list
}

func controlPlaneImages(loaded config.Provider, defaults defaultImages) []string {
	cluster, raw := loaded.Cluster(), loaded.RawV1Alpha1().ClusterConfig
	if raw.EtcdConfig.ContainerImage != "" {
		defaults.etcd = raw.EtcdConfig.ContainerImage
	}
	if raw.CoreDNSConfig != nil && raw.CoreDNSConfig.CoreDNSImage != "" {
		defaults.coreDNS = raw.CoreDNSConfig.CoreDNSImage
	}
	list := []string{defaults.etcd, cluster.APIServer().Image(), cluster.ControllerManager().Image(), cluster.Scheduler().Image()}
	if cluster.CoreDNS().Enabled() {
		list = append(list, defaults.coreDNS)
	}
	if cluster.Proxy().Enabled() {
		list = append(list, cluster.Proxy().Image())
	}
	return list
}

// defaultImages are built into a Talos release, and so are in no machine config.
type defaultImages struct{ etcd, coreDNS, pause string }

// newestKnownPatch is the last release of Talos 1.12 whose default images are in defaultImagesOf.
const newestKnownPatch = 11

// KnowsImagesOf reports whether Images is exact for the release. For a later one it lists those of the newest known.
func KnowsImagesOf(version string) bool { return patchRelease(version) <= newestKnownPatch }

func defaultImagesOf(version string) defaultImages {
	etcd, coreDNS, pause := "v3.6.7", "v1.13.2", "3.10"
	switch patch := patchRelease(version); {
	case patch >= 9:
		etcd, coreDNS, pause = "v3.6.11", "v1.14.2", "3.10.1"
	case patch == 8:
		etcd, coreDNS, pause = "v3.6.11", "v1.14.3", "3.10.1"
	case patch == 7:
		etcd = "v3.6.9"
	case patch >= 5:
		etcd = "v3.6.8"
	}
	return defaultImages{constants.EtcdImage + ":" + etcd, constants.CoreDNSImage + ":" + coreDNS, "registry.k8s.io/pause:" + pause}
}

// patchRelease is the last number of a version.
func patchRelease(version string) int {
	patch, _ := strconv.Atoi(version[strings.LastIndex(version, ".")+1:])
	return patch
}
