package talos

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/netip"
	"path"
	"slices"
	"strings"

	"github.com/siderolabs/talos/pkg/machinery/config/config"
	"github.com/siderolabs/talos/pkg/machinery/config/configloader"
	"github.com/siderolabs/talos/pkg/machinery/config/container"
	"github.com/siderolabs/talos/pkg/machinery/config/encoder"
	"github.com/siderolabs/talos/pkg/machinery/config/generate"
	"github.com/siderolabs/talos/pkg/machinery/config/machine"
	"github.com/siderolabs/talos/pkg/machinery/config/types/v1alpha1"
	"github.com/siderolabs/talos/pkg/machinery/constants"
	corev1 "k8s.io/api/core/v1"

	"github.com/furrow-dev/furrow/coordinator/internal/snapshot"
	"github.com/furrow-dev/furrow/coordinator/internal/spec"
)

// NodeConfig is what one node's machine config holds beyond the spec.
type NodeConfig struct {
	Node spec.Node
	MAC  string
	// Endpoint is the VIP or, without one, the first control plane's address.
	Endpoint netip.Addr
	// Address is the node's own address, with its subnet's length.
	Address netip.Prefix
	// InstallDisk is the system disk's device. Talos demands it even though nothing is installed.
	InstallDisk string
	Pods        []corev1.Pod
	Files       []File
	Mirror      Mirror
	// LocalFiles gives the files that the spec names. It may be nil when there are none.
	LocalFiles spec.Files
	// Hold makes the node register with the taint snapshot.HoldTaint.
	Hold bool
	// SlowStaticPods leaves a control plane's kubelet with its own interval between looks at the static pods.
	SlowStaticPods bool
}

// File is written on the node, owned by root, at each boot.
type File struct {
	// Path is under /var.
	Path string
	// Mode is 0600 when zero.
	Mode    fs.FileMode
	Content []byte
}

// MachineConfig returns a node's machine config, validated as a node in maintenance validates it. The same inputs
// give the same bytes. Every error but one in reading a local file is permanent.
func (c *Cluster) MachineConfig(ctx context.Context, n NodeConfig) ([]byte, error) {
	files, err := readLocalFiles(ctx, c.spec, n.LocalFiles)
	if err != nil {
		return nil, fmt.Errorf("make the machine config of %s: %w", n.Node.Name, err)
	}
	encoded, err := c.machineConfig(n, files)
	if err != nil {
		return nil, permanent("make the machine config of %s: %w", n.Node.Name, err)
	}
	return encoded, nil
}

// readLocalFiles reads the files that machine configs are made from.
func readLocalFiles(ctx context.Context, s spec.Spec, files spec.Files) (contents spec.Contents, err error) {
	if files == nil {
		files = spec.Contents{}
	}
	contents = spec.Contents{}
	for _, file := range (spec.Spec{Network: s.Network, Talos: s.Talos, Registries: s.Registries}).LocalFiles() {
		if contents[file.SHA256], err = files.Read(ctx, file); err != nil {
			return nil, err
		}
	}
	return contents, nil
}

func (c *Cluster) machineConfig(n NodeConfig, files spec.Contents) ([]byte, error) {
	documents, err := c.ownDocuments(n, files)
	if err != nil {
		return nil, err
	}
	own, err := container.New(documents...)
	if err != nil {
		return nil, err
	}
	patched, err := c.patch(own, n.Node, files)
	if err != nil {
		return nil, err
	}
	// Furrow's mirror comes last, and by the way that SetImages takes, so that both give the same bytes.
	return withImages(patched, nil, n.Mirror)
}

// ownDocuments is the config before the user's patches.
func (c *Cluster) ownDocuments(n NodeConfig, files spec.Contents) ([]config.Document, error) {
	if n.Node.Address.IsValid() {
		n.Address = n.Node.Address
	}
	if !n.Endpoint.IsValid() || !n.Address.IsValid() {
		return nil, errors.New("the cluster's endpoint and the node's address must be known first")
	}
	base, err := c.baseConfig(n)
	if err != nil {
		return nil, err
	}
	c.shapeNetwork(base, n)
	c.shapeKubelet(base, n)
	shapePlacement(base, n)
	hastenStaticPods(base, n)
	shapeSite(base, c.spec, n.Address)
	trustRegistries(base, c.spec.Registries.Hosts, files)
	if base.MachineConfig.MachinePods, err = staticPods(n.Pods, n.Node.Name); err != nil {
		return nil, err
	}
	if base.MachineConfig.MachineFiles, err = machineFiles(n.Files); err != nil {
		return nil, err
	}
	link, linkErr := linkDocuments(c.spec, n)
	volumes, volumeErr := volumeDocuments(n.Node.Volumes)
	registries, registryErr := registryDocuments(c.spec.Registries, files)
	return slices.Concat(
		[]config.Document{base, hostnameDocument(n.Node.Name)}, timeDocuments(c.spec.Talos.TimeServers),
		resolverDocuments(c.spec.Network.DNSServers), link, volumes, rootDocuments(c.spec.Network.CARoots, files), registries,
	), errors.Join(linkErr, volumeErr, registryErr)
}

// baseConfig is the main document as talosctl generates it. The only other document generated is an
// automatic hostname, which hostnameDocument replaces.
func (c *Cluster) baseConfig(n NodeConfig) (*v1alpha1.Config, error) {
	sans := []string{"127.0.0.1"} // for the agent, which dials its own node
	if vip := c.spec.Network.VIP; vip.IsValid() {
		sans = append(sans, vip.String())
	}
	input, err := generate.NewInput(c.spec.Cluster.Name, apiServerURL(n.Endpoint), c.spec.Kubernetes.Version,
		generate.WithVersionContract(c.contract),
		generate.WithSecretsBundle(c.bundle),
		generate.WithInstallDisk(n.InstallDisk),
		generate.WithInstallImage(InstallerImage(c.spec)),
		generate.WithAdditionalSubjectAltNames(sans),
		generate.WithAllowSchedulingOnControlPlanes(n.Node.Schedulable),
		generate.WithClusterCNIConfig(&v1alpha1.CNIConfig{CNIName: constants.NoneCNI}),
	)
	if err != nil {
		return nil, err
	}
	input.PodNet = []string{c.spec.Network.PodCIDR.String()}
	input.ServiceNet = []string{c.spec.Network.ServiceCIDR.String()}
	machineType := machine.TypeWorker
	if n.Node.Role == spec.ControlPlane {
		machineType = machine.TypeControlPlane
	}
	generated, err := input.Config(machineType)
	if err != nil {
		return nil, err
	}
	return generated.RawV1Alpha1(), nil
}

// InstallerImage is the image that upgrades a node to the spec's Talos. It names the schematic and the platform,
// since an upgrade without them would drop the extensions and the static address.
func InstallerImage(s spec.Spec) string {
	t := s.Talos
	switch {
	case s.Network.Addressing == spec.Static:
		return "factory.talos.dev/nocloud-installer/" + cmp.Or(t.Schematic, plainSchematic) + ":" + t.Version
	case t.Schematic == "":
		return "ghcr.io/siderolabs/installer:" + t.Version
	}
	return "factory.talos.dev/metal-installer/" + t.Schematic + ":" + t.Version
}

// plainSchematic is the Image Factory's schematic with no extensions.
const plainSchematic = "376567988ad370138ad8b2698212367b8edcb69b5fd68c80be1f2ec7d603b4ba"

// shapeNetwork keeps kubelet and etcd off the VIP, which Talos cannot tell from the node's own address
// when kube-vip places it.
func (c *Cluster) shapeNetwork(base *v1alpha1.Config, n NodeConfig) {
	subnets := []string{n.Address.Masked().String()}
	if vip := c.spec.Network.VIP; vip.IsValid() {
		subnets = append(subnets, "!"+netip.PrefixFrom(vip, vip.BitLen()).String())
	}
	base.MachineConfig.MachineKubelet.KubeletNodeIP = &v1alpha1.KubeletNodeIPConfig{KubeletNodeIPValidSubnets: subnets}
	if n.Node.Role != spec.ControlPlane {
		return
	}
	base.ClusterConfig.EtcdConfig.EtcdAdvertisedSubnets = subnets
	if c.spec.Addons.CNI.Type != spec.None {
		base.ClusterConfig.ProxyConfig.Disabled = new(true) // Cilium does its work
	}
}

func (c *Cluster) shapeKubelet(base *v1alpha1.Config, n NodeConfig) {
	if n.Node.Role == spec.ControlPlane && !n.Node.Schedulable {
		return
	}
	// MetalLB does not announce from a node with this label.
	delete(base.MachineConfig.MachineNodeLabels, constants.LabelExcludeFromExternalLB)
	if c.spec.Addons.Storage.Type == spec.None {
		return
	}
	paths := []string{"/var/lib/longhorn"}
	for _, volume := range n.Node.Volumes {
		paths = append(paths, volume.MountPath())
	}
	kubelet := base.MachineConfig.MachineKubelet
	for _, p := range paths {
		kubelet.KubeletExtraMounts = append(kubelet.KubeletExtraMounts, v1alpha1.ExtraMount{
			Source: p, Destination: p, Type: "bind", Options: []string{"bind", "rshared", "rw"},
		})
	}
}

// shapePlacement gives the taints to the kubelet, which sets them when it registers: Talos would set
// machine.nodeTaints with a worker's own rights, and NodeRestriction refuses that.
func shapePlacement(base *v1alpha1.Config, n NodeConfig) {
	if len(n.Node.Labels) > 0 {
		labels := maps.Clone(n.Node.Labels)
		maps.Copy(labels, base.MachineConfig.MachineNodeLabels)
		base.MachineConfig.MachineNodeLabels = labels
	}
	taints := n.Node.Taints
	if n.Hold {
		taints = append(slices.Clone(taints), spec.Taint{Key: snapshot.HoldTaint, Effect: string(corev1.TaintEffectNoSchedule)})
	}
	var listed []any // machinery can copy only the types that its own parser yields
	for _, t := range taints {
		taint := map[string]any{"key": t.Key, "effect": t.Effect}
		if t.Value != "" {
			taint["value"] = t.Value
		}
		listed = append(listed, taint)
	}
	if listed != nil {
		setForKubelet(base, "registerWithTaints", listed)
	}
}

// hastenStaticPods shortens the 20 s that kubelet would leave between asking Talos for the static pods. The API
// server waits for that at every boot and upgrade.
func hastenStaticPods(base *v1alpha1.Config, n NodeConfig) {
	if n.Node.Role == spec.ControlPlane && !n.SlowStaticPods {
		setForKubelet(base, "httpCheckFrequency", "2s")
	}
}

func setForKubelet(base *v1alpha1.Config, key string, value any) {
	settings := &base.MachineConfig.MachineKubelet.KubeletExtraConfig
	if settings.Object == nil {
		settings.Object = map[string]any{}
	}
	settings.Object[key] = value
}

// machineFiles refuses paths outside /var, which pass Talos's validation and then stall the boot.
func machineFiles(files []File) ([]*v1alpha1.MachineFile, error) {
	var converted []*v1alpha1.MachineFile
	for _, file := range files {
		if file.Path != path.Clean(file.Path) || !strings.HasPrefix(file.Path, "/var/") {
			return nil, fmt.Errorf("file %q: Talos creates files only under /var; give a clean path there", file.Path)
		}
		converted = append(converted, &v1alpha1.MachineFile{
			FilePath:        file.Path,
			FileOp:          "create",
			FilePermissions: v1alpha1.FileMode(cmp.Or(file.Mode.Perm(), 0o600)),
			FileContent:     string(file.Content),
		})
	}
	return converted, nil
}

// encode writes the documents, then reads and validates what it wrote, as the node will.
func encode(documents []config.Document) ([]byte, error) {
	all, err := container.New(documents...)
	if err != nil {
		return nil, err
	}
	encoded, err := all.EncodeBytes(encoder.WithComments(encoder.CommentsDisabled))
	if err != nil {
		return nil, err
	}
	loaded, err := configloader.NewFromBytes(encoded)
	if err == nil {
		_, err = loaded.Validate(metalMode{})
	}
	if err != nil {
		return nil, errors.New(redact(err.Error()))
	}
	return encoded, nil
}

// metalMode is the runtime mode of a node booted from the metal image.
type metalMode struct{}

func (metalMode) String() string        { return "metal" }
func (metalMode) RequiresInstall() bool { return true }
func (metalMode) InContainer() bool     { return false }
