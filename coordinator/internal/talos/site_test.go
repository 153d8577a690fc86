package talos

import (
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/siderolabs/talos/pkg/machinery/constants"

	"github.com/furrow-dev/furrow/coordinator/internal/spec"
)

// siteCluster uses every setting for a site. Its last node is in a tainted pool.
func siteCluster(t *testing.T) (*Cluster, spec.Contents) {
	s := haSpec()
	certs := open(t, s).bundle.Certs
	file := func(name string) spec.LocalFile { return spec.LocalFile{Path: name, SHA256: name} }
	files := spec.Contents{"ca": certs.Etcd.Crt, "key": certs.Etcd.Key, "password": []byte("open sesame\r\n")}
	s.Cluster.ControlPlane.Addresses = []netip.Prefix{netip.MustParsePrefix("192.0.2.21/25")}
	pool := s.Cluster.Workers
	pool.Labels, pool.Taints = map[string]string{"tier": "storage", "empty": ""}, []spec.Taint{{Key: "dedicated", Value: "true", Effect: "NoSchedule"}}
	s.Cluster.WorkerPools = []spec.WorkerPool{{Name: "disks", Pool: pool}}
	n := &s.Network
	n.Addressing, n.VIPMode, n.Gateway, n.DNSServers = spec.Static, spec.TalosVIP, netip.MustParseAddr("192.0.2.1"), []netip.Addr{netip.MustParseAddr("192.0.2.2")}
	n.Proxy, n.CARoots = spec.Proxy{HTTP: "http://proxy.example.com"}, []spec.LocalFile{file("ca")}
	s.Talos.DiscoveryService = spec.None
	s.Talos.Patches = []spec.Patch{{Patch: `{"apiVersion":"v1alpha1","kind":"KmsgLogConfig","name":"logs","url":"udp://192.0.2.3:514/"}`}}
	s.Registries = spec.Registries{
		Mirrors: []spec.Mirror{{Registry: "*", Endpoints: []string{"https://mirror.example.com/v2/all"}, OverridePath: true, SkipFallback: true}},
		Hosts: []spec.RegistryHost{
			{Host: "mirror.example.com", CAFile: file("ca"), Username: "nodes", PasswordFile: file("password")},
			{Host: "other.example.com", CertFile: file("ca"), KeyFile: file("key")},
		},
	}
	return open(t, s), files
}

func TestSiteSettingsArrive(t *testing.T) {
	c, files := siteCluster(t)
	n := nodeConfig(c, c.spec.Nodes()[0])
	_, err := c.MachineConfig(t.Context(), n)
	wantError(t, err, "has no copy", false)
	n.LocalFiles = files
	got := load(t, must(c.MachineConfig(t.Context(), n))(t))

	link := got.NetworkCommonLinkConfigs()[0]
	gateway, _ := link.Routes()[0].Gateway().Get()
	equal(t, "address", link.Addresses()[0].Address(), n.Node.Address)
	equal(t, "gateway", gateway, c.spec.Network.Gateway)
	equal(t, "DHCP", got.RunDefaultDHCPOperators() || len(got.NetworkDHCPConfigs()) > 0, false)
	equal(t, "kubelet's subnet", got.Machine().Kubelet().NodeIP().ValidSubnets()[0], "192.0.2.0/25")
	equal(t, "resolvers", got.NetworkResolverConfig().Resolvers(), c.spec.Network.DNSServers)
	equal(t, "VIP", got.NetworkVirtualIPConfigs()[0].VIP(), c.spec.Network.VIP)
	equal(t, "installer", got.Machine().Install().Image(), "factory.talos.dev/nocloud-installer/"+c.spec.Talos.Schematic+":v1.12.1")
	equal(t, "discovery", got.Cluster().Discovery().Enabled(), false)
	equal(t, "roots", strings.HasSuffix(got.TrustedRoots().ExtraTrustedRootCertificates()[0], string(files["ca"])), true)
	equal(t, "proxy", got.Machine().Env()["https_proxy"], "http://proxy.example.com")
	equal(t, "own subnet is direct", slices.Contains(strings.Split(got.Machine().Env()["no_proxy"], ","), "192.0.2.0/25"), true)
	equal(t, "overridePath", got.RegistryMirrorConfigs()["*"].Endpoints()[0].OverridePath(), true)
	equal(t, "password", got.RegistryAuthConfigs()["mirror.example.com"].Password(), "open sesame")
	equal(t, "mirror's CA", got.RegistryTLSConfigs()["mirror.example.com"].CA(), files["ca"])
	equal(t, "no identity, and no panic", got.RegistryTLSConfigs()["mirror.example.com"].ClientIdentity() == nil, true)
	equal(t, "client key", got.RegistryTLSConfigs()["other.example.com"].ClientIdentity().Key, files["key"])
}

func TestAPoolsNodeRegistersWithItsTaints(t *testing.T) {
	c, files := siteCluster(t)
	n := nodeConfig(c, c.spec.Nodes()[6])
	n.LocalFiles, n.Hold = files, true
	got := load(t, must(c.MachineConfig(t.Context(), n))(t))
	equal[any](t, "taints", got.Machine().Kubelet().ExtraConfig()["registerWithTaints"], []any{
		map[string]any{"key": "dedicated", "value": "true", "effect": "NoSchedule"}, map[string]any{"key": "furrow.dev/upgrading", "effect": "NoSchedule"},
	})
	equal(t, "taints that a worker cannot set", len(got.Machine().NodeTaints()), 0)
	equal(t, "labels", map[string]string(got.Machine().NodeLabels()), n.Node.Labels)
	equal(t, "Longhorn's mounts", len(got.Machine().Kubelet().ExtraMounts()), 2)
	equal(t, "VIPs", len(got.NetworkVirtualIPConfigs()), 0)
}

// A running node's config is compared, byte for byte, with one that is made anew.
func TestSetImagesLeavesWhatWouldBeGenerated(t *testing.T) {
	site, files := siteCluster(t)
	for _, c := range []*Cluster{site, open(t, haSpec())} {
		for _, node := range distinctNodes(c.spec) {
			n := nodeConfig(c, node)
			n.LocalFiles = files
			held := must(c.MachineConfig(t.Context(), n))(t)
			for _, endpoints := range [][]string{{"https://192.0.2.21:9472", "https://192.0.2.22:9472"}, nil} {
				n.Mirror.Endpoints, n.Pods[0].Spec.Containers[0].Image = endpoints, "example.com/newer"
				held = must(withImages(load(t, held), n.Pods, n.Mirror))(t)
				equal(t, node.Name, string(held), string(must(open(t, c.spec).MachineConfig(t.Context(), n))(t)))
			}
		}
	}
}

func TestImagesOfTalos(t *testing.T) {
	s := haSpec()
	s.Agent.Mode, s.Talos.Version = spec.StaticPod, "v1.12.9"
	s.Talos.Patches = []spec.Patch{{Role: spec.Worker, Patch: `{"machine":{"pods":[{"apiVersion":"v1","kind":"Pod","metadata":{"name":"a"},` +
		`"spec":{"containers":[{"name":"a","image":"example.com/a:1"}],"initContainers":[{"name":"b","image":"example.com/b:1"}]}}]}}`}}
	equal(t, "images", must(must(NewPreview(t.Context(), s, nil))(t).Images())(t), []string{
		"example.com/a:1", "example.com/b:1", InstallerImage(s), "ghcr.io/siderolabs/kubelet:v1.34.3", "registry.k8s.io/coredns/coredns:v1.14.2", "registry.k8s.io/etcd:v3.6.11",
		"registry.k8s.io/kube-apiserver:v1.34.3", "registry.k8s.io/kube-controller-manager:v1.34.3", "registry.k8s.io/kube-scheduler:v1.34.3",
		"registry.k8s.io/pause:3.10.1",
	})
	equal(t, "machinery's own etcd", defaultImagesOf("v1.12.1").etcd, constants.EtcdImage+":"+constants.DefaultEtcdVersion)
}
