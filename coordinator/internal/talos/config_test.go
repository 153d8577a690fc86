package talos

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"errors"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/cosi-project/runtime/pkg/state"
	"github.com/cosi-project/runtime/pkg/state/impl/inmem"
	"github.com/cosi-project/runtime/pkg/state/impl/namespaced"
	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	blockapi "github.com/siderolabs/talos/pkg/machinery/api/resource/definitions/block"
	networkapi "github.com/siderolabs/talos/pkg/machinery/api/resource/definitions/network"
	"github.com/siderolabs/talos/pkg/machinery/cel/celenv"
	clientconfig "github.com/siderolabs/talos/pkg/machinery/client/config"
	"github.com/siderolabs/talos/pkg/machinery/config"
	"github.com/siderolabs/talos/pkg/machinery/config/configloader"
	"github.com/siderolabs/talos/pkg/machinery/constants"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/furrow-dev/furrow/coordinator/internal/images"
	"github.com/furrow-dev/furrow/coordinator/internal/spec"
)

// Making a bundle takes a large RSA key, so the tests share one.
var testSecrets = sync.OnceValues(func() ([]byte, error) { return NewSecrets("v1.12.1") })

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty(), cmpopts.EquateComparable(netip.Addr{}, netip.Prefix{})); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func wantError(t *testing.T, err error, want string, wantPermanent bool) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Fatalf("got error %v, want one with %q", err, want)
	}
	var marked interface{ Permanent() bool }
	equal(t, "permanence of "+err.Error(), errors.As(err, &marked) && marked.Permanent(), wantPermanent)
}

func haSpec() spec.Spec {
	pool := spec.Pool{Replicas: 3, CPU: 4, MemoryMB: 8192, DiskGB: 50}
	workers := pool
	workers.Replicas, workers.ExtraDisks = 2, []spec.Disk{{SizeGB: 50}}
	return spec.Spec{
		Cluster: spec.Cluster{Name: "demo", Topology: spec.HA, ControlPlane: pool, Workers: workers},
		Network: spec.Network{
			PodCIDR: netip.MustParsePrefix("10.245.0.0/16"), ServiceCIDR: netip.MustParsePrefix("10.112.0.0/12"),
			VIP: netip.MustParseAddr("192.0.2.231"),
		},
		Talos:      spec.Talos{Version: "v1.12.1", Schematic: "dc7b152cb3ea99b821fcb7340ce7168313ce393d663740b791c36f6e95fc8586"},
		Kubernetes: spec.Kubernetes{Version: "1.34.3"},
		Addons:     spec.Addons{CNI: spec.Choice{Type: "cilium"}, Storage: spec.Choice{Type: "longhorn"}},
	}
}

func singleNodeSpec() spec.Spec {
	s := haSpec()
	s.Cluster = spec.Cluster{Name: "demo", Topology: spec.SingleNode, ControlPlane: s.Cluster.Workers}
	s.Cluster.ControlPlane.Replicas = 1
	return s
}

func open(t *testing.T, s spec.Spec) *Cluster { return must(Open(must(testSecrets())(t), s))(t) }

func pod() corev1.Pod {
	return corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: "agent", Namespace: "kube-system"},
		Spec: corev1.PodSpec{
			HostNetwork: true,
			Volumes:     []corev1.Volume{{Name: "state", VolumeSource: corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: "/var/lib/agent"}}}},
			Containers: []corev1.Container{{
				Name: "agent", Image: "example.com/agent", Args: []string{"yes", "010", "true", "2026-01-01"},
				Ports:        []corev1.ContainerPort{{Name: "grpc", ContainerPort: 7000}},
				VolumeMounts: []corev1.VolumeMount{{Name: "state", MountPath: "/state"}},
				Resources:    corev1.ResourceRequirements{Requests: corev1.ResourceList{"memory": resource.MustParse("32Mi")}},
			}},
		},
	}
}

func nodeConfig(c *Cluster, node spec.Node) NodeConfig {
	return NodeConfig{
		Node: node, MAC: vmMAC, Endpoint: netip.MustParseAddr("192.0.2.231"), Address: netip.MustParsePrefix("192.0.2.10/24"),
		InstallDisk: "/dev/vda", Pods: []corev1.Pod{pod()},
		Files:  []File{{Path: "/var/lib/agent/ca.crt", Mode: 0o644, Content: c.bundle.Certs.OS.Crt}},
		Mirror: Mirror{Endpoints: []string{"https://192.0.2.1:5000"}, CA: c.bundle.Certs.K8s.Crt},
	}
}

// load puts a config through the checks of a node in maintenance.
func load(t *testing.T, encoded []byte) config.Provider {
	t.Helper()
	loaded := must(configloader.NewFromBytes(encoded))(t)
	equal(t, "warnings", must(loaded.Validate(metalMode{}))(t), nil)
	equal(t, "runtime warnings", must(loaded.RuntimeValidate(t.Context(), state.WrapCore(namespaced.NewState(inmem.Build)), metalMode{}))(t), nil)
	return loaded
}

func TestEveryNodeOfBothTopologies(t *testing.T) {
	for _, s := range []spec.Spec{haSpec(), singleNodeSpec()} {
		c := open(t, s)
		for _, node := range s.Nodes() {
			t.Run(string(s.Cluster.Topology)+"/"+node.Name, func(t *testing.T) {
				got := load(t, must(c.MachineConfig(t.Context(), nodeConfig(c, node)))(t))
				machine, cluster := got.Machine(), got.Cluster()
				subnets := []string{"192.0.2.0/24", "!192.0.2.231/32"}
				equal(t, "hostname", got.NetworkHostnameConfig().Hostname(), node.Name)
				equal(t, "endpoint", cluster.Endpoint().String(), "https://192.0.2.231:6443")
				equal(t, "CNI", cluster.Network().CNI().Name(), "none")
				equal(t, "CIDRs", slices.Concat(cluster.Network().PodCIDRs(), cluster.Network().ServiceCIDRs()), []string{"10.245.0.0/16", "10.112.0.0/12"})
				equal(t, "kubelet subnets", machine.Kubelet().NodeIP().ValidSubnets(), subnets)
				equal(t, "machine SANs", machine.Security().CertSANs(), []string{"127.0.0.1", "192.0.2.231"})
				equal(t, "installer", machine.Install().Image(), "factory.talos.dev/metal-installer/"+s.Talos.Schematic+":v1.12.1")
				equal(t, "default DHCP", got.RunDefaultDHCPOperators(), true)
				equal(t, "volumes", len(got.UserVolumeConfigs()), len(node.Volumes))
				equal(t, "Longhorn mounts", len(machine.Kubelet().ExtraMounts()) == 2, node.Schedulable)
				_, excluded := machine.NodeLabels()[constants.LabelExcludeFromExternalLB]
				equal(t, "excluded from load balancers", excluded, !node.Schedulable)
				equal(t, "quick static pods", machine.Kubelet().ExtraConfig()["httpCheckFrequency"] == "2s", node.Role == spec.ControlPlane)
				if node.Role == spec.Worker {
					equal(t, "type", machine.Type().String(), "worker")
					equal(t, "Talos CA key", got.RawV1Alpha1().MachineConfig.MachineCA.Key, nil)
					return
				}
				equal(t, "type", machine.Type().String(), "controlplane")
				equal(t, "schedulable", cluster.ScheduleOnControlPlanes(), node.Schedulable)
				equal(t, "kube-proxy", cluster.Proxy().Enabled(), false)
				equal(t, "etcd subnets", cluster.Etcd().AdvertisedSubnets(), subnets)
				equal(t, "VIP in API SANs", slices.Contains(cluster.CertSANs(), "192.0.2.231"), true)
			})
		}
	}
}

func TestSlowStaticPodsLeaveKubeletAsItWas(t *testing.T) {
	c := open(t, haSpec())
	n := nodeConfig(c, c.spec.Nodes()[0])
	n.SlowStaticPods = true
	equal(t, "settings", len(load(t, must(c.MachineConfig(t.Context(), n))(t)).Machine().Kubelet().ExtraConfig()), 0)
}

func TestPodsFilesAndMirrorArrive(t *testing.T) {
	c := open(t, singleNodeSpec())
	n := nodeConfig(c, c.spec.Nodes()[0])
	got := load(t, must(c.MachineConfig(t.Context(), n))(t))

	var static corev1.Pod
	if err := json.Unmarshal(must(json.Marshal(got.Machine().Pods()[0]))(t), &static); err != nil {
		t.Fatal(err)
	}
	want := pod()
	want.APIVersion, want.Kind = "v1", "Pod"
	equal(t, "pod", static, want)
	file := must(got.Machine().Files())(t)[0]
	equal(t, "file", File{file.Path(), file.Permissions(), []byte(file.Content())}, n.Files[0])
	equal(t, "skipFallback", got.RegistryMirrorConfigs()[images.Host].SkipFallback(), true)
	equal(t, "the endpoint's CA", got.RegistryTLSConfigs()["192.0.2.1:5000"].CA(), n.Mirror.CA)
	// Talos's registry controller makes this call, which panics on a RegistryTLSConfig document.
	equal(t, "it has no client identity", got.RegistryTLSConfigs()["192.0.2.1:5000"].ClientIdentity() == nil, true)
}

func TestVolumeSelectsItsOwnDiskOnly(t *testing.T) {
	c := open(t, singleNodeSpec())
	selector, _ := load(t, must(c.MachineConfig(t.Context(), nodeConfig(c, c.spec.Nodes()[0])))(t)).UserVolumeConfigs()[0].Provisioning().DiskSelector().Get()
	matches := func(serial string, system bool) bool {
		return must(selector.EvalBool(celenv.DiskLocator(), map[string]any{"disk": &blockapi.DiskSpec{Serial: serial}, "system_disk": system}))(t)
	}
	equal(t, "own, other and system disk", []bool{matches("data0", false), matches("data1", false), matches("data0", true)}, []bool{true, false, false})
}

func TestOptionalSettings(t *testing.T) {
	s := singleNodeSpec()
	s.Network.MTU, s.Network.VIP = 1400, netip.Addr{}
	s.Talos.TimeServers = []string{"ntp.example.com"}
	s.Addons = spec.Addons{CNI: spec.Choice{Type: spec.None}, Storage: spec.Choice{Type: spec.None}}
	c := open(t, s)
	n := nodeConfig(c, s.Nodes()[0])
	n.Endpoint, n.Mirror, n.MAC = n.Address.Addr(), Mirror{}, strings.ToUpper(vmMAC)
	got := load(t, must(c.MachineConfig(t.Context(), n))(t))

	equal(t, "time servers", got.NetworkTimeSyncConfig().Servers(), s.Talos.TimeServers)
	equal(t, "kube-proxy", got.Cluster().Proxy().Enabled(), true)
	equal(t, "etcd subnets", got.Cluster().Etcd().AdvertisedSubnets(), []string{"192.0.2.0/24"})
	equal(t, "mirrors and mounts", len(got.RegistryMirrorConfigs())+len(got.Machine().Kubelet().ExtraMounts()), 0)
	alias, link := got.NetworkLinkAliasConfigs()[0], got.NetworkCommonLinkConfigs()[0]
	equal(t, "MTU", link.MTU().ValueOrZero(), 1400)
	equal(t, "links named", []string{link.Name(), got.NetworkDHCPv4Configs()[0].Name()}, []string{alias.Name(), alias.Name()})
	nic := &networkapi.LinkStatusSpec{PermanentAddr: []byte{2, 0, 0, 0, 0, 10}}
	equal(t, "alias matches", must(alias.LinkSelector().EvalBool(celenv.LinkLocator(), map[string]any{"link": nic}))(t), true)
}

func TestRefusesWhatWouldBreakTheNode(t *testing.T) {
	c := open(t, singleNodeSpec())
	container := func(n *NodeConfig) *corev1.Container { return &n.Pods[0].Spec.Containers[0] }
	for want, spoil := range map[string]func(*NodeConfig){
		"only under /var":     func(n *NodeConfig) { n.Files[0].Path = "/etc/agent" },
		"clean path":          func(n *NodeConfig) { n.Files[0].Path = "/var/../etc/agent" },
		"install disk":        func(n *NodeConfig) { n.InstallDisk = "" },
		"must be known":       func(n *NodeConfig) { n.Address = netip.Prefix{} },
		"not an https URL":    func(n *NodeConfig) { n.Mirror.Endpoints = []string{"192.0.2.1:5000"} },
		"valid PEM":           func(n *NodeConfig) { n.Mirror.CA = []byte("junk") },
		"Duplicate":           func(n *NodeConfig) { n.Pods = append(n.Pods, pod()) },
		"metadata.name":       func(n *NodeConfig) { n.Pods[0].Name = "" },
		"service account":     func(n *NodeConfig) { n.Pods[0].Spec.ServiceAccountName = "agent" },
		"use hostPath":        func(n *NodeConfig) { n.Pods[0].Spec.Volumes[0].Secret = &corev1.SecretVolumeSource{} },
		"containers: Require": func(n *NodeConfig) { n.Pods[0].Spec.Containers = nil },
		"Not found":           func(n *NodeConfig) { n.Pods[0].Spec.Volumes = nil },
		"must name an image":  func(n *NodeConfig) { container(n).Image = "" },
		"hostPort must equal": func(n *NodeConfig) { container(n).Ports[0].HostPort = 1 },
		"exceeds the limit": func(n *NodeConfig) {
			container(n).Resources.Limits = corev1.ResourceList{"memory": resource.MustParse("1Mi")}
		},
	} {
		n := nodeConfig(c, c.spec.Nodes()[0])
		spoil(&n)
		_, err := c.MachineConfig(t.Context(), n)
		wantError(t, err, want, true)
	}
}

func TestBadSecretsAndVersions(t *testing.T) {
	_, err := Open([]byte("certs: hunter2"), haSpec())
	wantError(t, err, "secrets.yaml", false)
	equal(t, "the error quotes its input", strings.Contains(err.Error(), "hunter2"), false)
	_, err = Open(nil, haSpec())
	wantError(t, err, "certs is required", false)
	_, err = NewSecrets("v1.11.5")
	wantError(t, err, "v1.12 or later", false)
}

func TestCredentialsSuitANodeWhoseClockIsBehind(t *testing.T) {
	c := open(t, haSpec())
	groups := func(ca, cert, key []byte) []string {
		roots, leaf := x509.NewCertPool(), must(tls.X509KeyPair(cert, key))(t).Leaf
		roots.AppendCertsFromPEM(ca)
		must(leaf.Verify(x509.VerifyOptions{Roots: roots, KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}, CurrentTime: time.Now().Add(-time.Hour)}))(t)
		return leaf.Subject.Organization
	}
	kubeconfig := must(c.Kubeconfig(netip.MustParseAddr("192.0.2.231")))(t)
	rest := must(clientcmd.RESTConfigFromKubeConfig(kubeconfig))(t)
	equal(t, "context", must(clientcmd.Load(kubeconfig))(t).CurrentContext, "admin@demo")
	equal(t, "server", rest.Host, "https://192.0.2.231:6443")
	equal(t, "Kubernetes groups", groups(rest.CAData, rest.CertData, rest.KeyData), []string{"system:masters"})

	ca, cert, key, err := c.ReaderCredentials()
	equal(t, "reader roles", groups(must(ca, err)(t), cert, key), []string{"os:reader"})

	talosconfig := must(clientconfig.FromBytes(must(c.Talosconfig([]netip.Addr{netip.MustParseAddr("192.0.2.10")}))(t)))(t)
	context := talosconfig.Contexts[talosconfig.Context]
	decode := func(s string) []byte { return must(base64.StdEncoding.DecodeString(s))(t) }
	equal(t, "endpoints", context.Endpoints, []string{"192.0.2.10"})
	equal(t, "admin roles", groups(decode(context.CA), decode(context.Crt), decode(context.Key)), []string{"os:admin"})
}
