package talos

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"reflect"
	"slices"
	"strings"

	"github.com/siderolabs/talos/pkg/machinery/config"
	"github.com/siderolabs/talos/pkg/machinery/config/types/block"
	"github.com/siderolabs/talos/pkg/machinery/config/types/cri"
	"github.com/siderolabs/talos/pkg/machinery/config/types/network"
	"github.com/siderolabs/talos/pkg/machinery/config/types/v1alpha1"
	"github.com/siderolabs/talos/pkg/machinery/constants"
	"go.yaml.in/yaml/v3"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/furrow-dev/furrow/coordinator/internal/images"
	"github.com/furrow-dev/furrow/coordinator/internal/spec"
	"github.com/furrow-dev/furrow/protocol"
)

// guard protects settings of the main document that Furrow relies on.
type guard struct {
	paths []string
	// advice says why, and what to do instead.
	advice string
	// extensible lets a patch add to a list.
	extensible bool
}

func guards(s spec.Spec, node spec.Node) []guard {
	fixed := func(advice string, paths ...string) guard { return guard{paths: paths, advice: advice} }
	list := []guard{
		fixed("which is part of the cluster's identity; remove it from the patch",
			"machine.type", "machine.token", "machine.ca", "cluster.id", "cluster.secret", "cluster.token", "cluster.ca", "cluster.clusterName",
			"cluster.aggregatorCA", "cluster.serviceAccount", "cluster.etcd.ca", "cluster.secretboxEncryptionSecret"),
		fixed("by which Furrow and the nodes find each other; use the keys under network",
			"cluster.controlPlane", "cluster.network.podSubnets", "cluster.network.serviceSubnets", "machine.kubelet.nodeIP",
			"machine.kubelet.extraArgs.node-ip", "cluster.etcd.advertisedSubnets"),
		fixed("but Furrow knows a node by its VM's name, and needs its Node; remove it from the patch",
			"machine.kubelet.skipNodeRegistration", "machine.kubelet.registerWithFQDN", "machine.kubelet.extraArgs.hostname-override"),
		fixed("which would hide the taints that Furrow sets; use the pool's taints", "machine.kubelet.extraArgs.register-with-taints"),
		fixed("which Furrow sets in an upgrade; use kubernetes.version, and registries.mirrors to pull from elsewhere",
			"machine.kubelet.image", "cluster.apiServer.image", "cluster.controllerManager.image", "cluster.scheduler.image", "cluster.proxy.image"),
		fixed("which Furrow sets in an upgrade; use talos.version and talos.schematic", "machine.install.image"),
		{paths: []string{"machine.certSANs", "cluster.apiServer.certSANs", "machine.pods", "machine.files", "machine.kubelet.extraMounts",
			"machine.kubelet.extraConfig.registerWithTaints"}, advice: "and drops what Furrow put there; only add to it", extensible: true},
	}
	if s.Addons.CNI.Type != spec.None {
		list = append(list, fixed("which Cilium relies on; set addons.cni.type to none to bring your own network",
			"cluster.network.cni", "cluster.proxy.disabled", "machine.features.kubePrism"))
	}
	if node.Role == spec.ControlPlane && node.Schedulable {
		list = append(list, fixed("but the addons have no other node to run on; add workers", "cluster.allowSchedulingOnControlPlanes"))
	}
	if !s.Network.Proxy.IsZero() {
		list = append(list, fixed("which network.proxy sets; change it there", "machine.env.https_proxy", "machine.env.no_proxy"))
	}
	return list
}

// checkPatched refuses a config that Talos would refuse, or would take and then not work as Furrow needs.
func (c *Cluster) checkPatched(own, patched config.Provider, node spec.Node) error {
	base := patched.RawV1Alpha1()
	if err := checkGuards(guards(c.spec, node), own.RawV1Alpha1(), base); err != nil {
		return err
	}
	if _, err := encode(patched.Documents()); err != nil {
		return fmt.Errorf("makes a config that Talos refuses: %w; correct it", err)
	}
	for _, err := range []error{
		checkDocuments(own, patched), checkAddressing(c.spec, patched, node), checkRegistries(c.spec, patched), checkComponents(base),
		checkNodeSettings(base, node), checkFiles(base.MachineConfig.MachineFiles[len(own.RawV1Alpha1().MachineConfig.MachineFiles):]), checkPatchedPods(base, node),
	} {
		if err != nil {
			return err
		}
	}
	return nil
}

func checkGuards(guards []guard, own, patched *v1alpha1.Config) error {
	before, after := tree(own), tree(patched)
	for _, g := range guards {
		for _, p := range g.paths {
			was, is := at(before, p), at(after, p)
			if g.extensible {
				kept, _ := was.([]any)
				items, _ := is.([]any)
				if len(items) >= len(kept) && slices.EqualFunc(kept, items[:len(kept)], reflect.DeepEqual) {
					continue
				}
			}
			if !reflect.DeepEqual(was, is) {
				return fmt.Errorf("changes %s, %s", p, g.advice)
			}
		}
	}
	return nil
}

// tree is a document as plain data.
func tree[T any](document T) (values map[string]any) {
	if encoded, err := yaml.Marshal(document); err == nil {
		_ = yaml.Unmarshal(encoded, &values) // it was just written
	}
	return values
}

// at returns the value at a dotted path. To Talos, false is the same as unset.
func at(value any, dotted string) any {
	for name := range strings.SplitSeq(dotted, ".") {
		fields, _ := value.(map[string]any)
		value = fields[name]
	}
	if value == any(false) {
		return nil
	}
	return value
}

// checkDocuments keeps the documents by which Furrow knows the node, its link, its VIP and its data disks.
func checkDocuments(own, patched config.Provider) error {
	after := map[string]map[string]any{}
	id := func(fields map[string]any) string { return fmt.Sprint(fields["kind"], " ", fields["name"]) }
	for _, document := range patched.Documents() {
		fields := tree(document)
		after[id(fields)] = fields
	}
	for _, document := range own.Documents() {
		before := tree(document)
		is := after[id(before)]
		switch document.(type) {
		case *network.HostnameConfigV1Alpha1, *network.LinkAliasConfigV1Alpha1, *network.Layer2VIPConfigV1Alpha1:
			if !reflect.DeepEqual(before, is) {
				return fmt.Errorf("changes the %s, which Furrow relies on; remove it from the patch", document.Kind())
			}
		case *block.UserVolumeConfigV1Alpha1:
			if !reflect.DeepEqual(at(before, "provisioning.diskSelector"), at(is, "provisioning.diskSelector")) {
				return fmt.Errorf("takes the %s off its disk; use extraDisks", id(before))
			}
		}
	}
	return nil
}

func checkAddressing(s spec.Spec, patched config.Provider, node spec.Node) error {
	addressed := !node.Address.IsValid() && (patched.RunDefaultDHCPOperators() || len(patched.NetworkDHCPv4Configs()) > 0)
	for _, link := range patched.NetworkCommonLinkConfigs() {
		for _, a := range link.Addresses() {
			addressed = addressed || a.Address() == node.Address
		}
	}
	switch {
	case !addressed && node.Address.IsValid():
		return errors.New("takes the node's static address away; change it in the pool's addresses")
	case !addressed:
		return fmt.Errorf("leaves the node with no address, as any link document stops Talos's default DHCP; "+
			"add a DHCPv4Config named %s, or use network.addressing", linkAlias)
	}
	for _, vip := range patched.NetworkVirtualIPConfigs() {
		if vip.VIP() == s.Network.VIP && (s.Network.VIPMode != spec.TalosVIP || node.Role != spec.ControlPlane) {
			return errors.New("makes a second holder for network.vip; set network.vipMode to talos instead")
		}
	}
	return nil
}

func checkRegistries(s spec.Spec, patched config.Provider) error {
	if _, taken := patched.RegistryMirrorConfigs()[images.Host]; taken {
		return fmt.Errorf("sets a mirror for %s, which Furrow serves itself; use images.registry", images.Host)
	}
	for _, document := range patched.Documents() {
		tls, ok := document.(*cri.RegistryTLSConfigV1Alpha1)
		if ok && tls.TLSClientIdentity == nil && patchRelease(s.Talos.Version) <= 1 {
			return fmt.Errorf("has a RegistryTLSConfig with no clientIdentity, on which Talos %s drops every registry setting; use registries.hosts", s.Talos.Version)
		}
	}
	return nil
}

// checkNodeSettings refuses what makes Talos's whole update of a worker's Node fail.
func checkNodeSettings(base *v1alpha1.Config, node spec.Node) error {
	if node.Role == spec.ControlPlane {
		return nil
	}
	if len(base.MachineConfig.MachineNodeTaints) > 0 {
		return errors.New("sets machine.nodeTaints, which a worker may not change on its own Node; use the pool's taints, or limit the patch to role control-plane")
	}
	for _, name := range slices.Sorted(maps.Keys(base.MachineConfig.MachineNodeLabels)) {
		if err := spec.CheckWorkerLabel(name); err != nil {
			return fmt.Errorf("sets the label %s: %w", name, err)
		}
	}
	return nil
}

// checkFiles refuses files that pass Talos's validation and then stall the boot, or replace the agent's.
func checkFiles(added []*v1alpha1.MachineFile) error {
	for _, file := range added {
		name := path.Clean(file.FilePath)
		special := path.Dir(name) == constants.ManifestsDirectory || name == path.Join("/etc", constants.CRICustomizationConfigPart)
		switch {
		case !slices.Contains([]string{"create", "overwrite", "append"}, file.FileOp):
			return fmt.Errorf("has the op %q for the file %q, which stalls the boot; write create, overwrite or append", file.FileOp, name)
		case strings.HasPrefix(name+"/", protocol.StateDir+"/"):
			return fmt.Errorf("writes %q, in the agent's directory; choose another path", name)
		case file.FileOp == "create" && !strings.HasPrefix(name, "/var/") && !special:
			return fmt.Errorf("creates %q, which stalls the boot; Talos creates files only under /var", name)
		}
	}
	return nil
}

func checkPatchedPods(base *v1alpha1.Config, node spec.Node) error {
	pods := make([]corev1.Pod, len(base.MachineConfig.MachinePods))
	var problems []error
	for i, pod := range base.MachineConfig.MachinePods {
		problems = append(problems, runtime.DefaultUnstructuredConverter.FromUnstructured(pod.Object, &pods[i]))
		if pods[i].Kind != "Pod" || pods[i].APIVersion != "v1" {
			problems = append(problems, errors.New("it needs apiVersion v1 and kind Pod"))
		}
	}
	_, err := staticPods(pods, node.Name)
	if err := errors.Join(append(problems, err)...); err != nil {
		return fmt.Errorf("has an invalid static pod, for which kubelet would drop them all: %s; correct it", redact(err.Error()))
	}
	return nil
}
