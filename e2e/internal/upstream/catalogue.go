package upstream

import (
	"path"
	"slices"
	"strings"
	"time"
)

// image is one repository. Its binary acts on the name that it is called by.
type image struct {
	// repository and tags are path.Match patterns.
	repository string
	tags       []string
	program    string
	user       string
	// pull is the assumed mean time of a pull.
	pull time.Duration
}

func images() []image {
	const s = time.Second
	kubernetes := []string{"v1.3[0-5].*"}
	talos := []string{"v1.1[0-4].*"}
	cilium, certManager := appVersions("cilium"), appVersions("cert-manager")
	return []image{
		{"registry.k8s.io/pause", []string{"3.10", "3.10.1"}, "pause", "65535", s / 2},
		{"ghcr.io/kube-vip/kube-vip", []string{"v1.1.[0-2]"}, "kube-vip", "", 3 * s},
		{"quay.io/cilium/cilium", cilium, "cilium-agent", "", 15 * s},
		{"quay.io/cilium/operator-generic", cilium, "cilium-operator-generic", "", 4 * s},
		{"quay.io/cilium/hubble-relay", cilium, "pause", "65532", 3 * s},
		{"quay.io/cilium/hubble-ui", []string{"v0.13.*"}, "pause", "1001", 3 * s},
		{"quay.io/jetstack/cert-manager-controller", certManager, "cert-manager", "1000", 3 * s},
		{"quay.io/jetstack/cert-manager-cainjector", certManager, "cainjector", "1000", 3 * s},
		{"quay.io/jetstack/cert-manager-webhook", certManager, "webhook", "1000", 3 * s},
		{"quay.io/jetstack/cert-manager-startupapicheck", certManager, "startupapicheck", "1000", 3 * s},
		{"docker.io/longhornio/longhorn-manager", appVersions("longhorn"), "longhorn-manager", "", 10 * s},
		{"quay.io/metallb/controller", appVersions("metallb"), "controller", "", 3 * s},
		{"quay.io/metallb/speaker", appVersions("metallb"), "speaker", "", 4 * s},
		{"docker.io/library/traefik", appVersions("traefik"), "traefik", "", 5 * s},
		{"oci.lab.internal/hello", []string{"1.[01].0"}, "hello", "65532", s},

		{"ghcr.io/butlerdotdev/steward", []string{"0.4.0"}, "steward", "65532", 3 * s},
		{"quay.io/coreos/etcd", []string{"v3.5.17"}, "etcd", "", 3 * s},
		{"quay.io/coreos/etcd", []string{"v3.5.6"}, "true", "", 3 * s},
		{"docker.io/cfssl/cfssl", []string{"latest"}, "true", "", 10 * s},
		{"docker.io/bitnami/kubectl", []string{"latest"}, "kubectl", "1001", 5 * s},
		{"registry.k8s.io/cluster-api/cluster-api-controller", clusterAPIVersions(), "capi", "65532", 3 * s},
		{"registry.k8s.io/cluster-api/kubeadm-bootstrap-controller", clusterAPIVersions(), "capi-kubeadm", "65532", 3 * s},
		{"registry.k8s.io/cluster-api/kubeadm-control-plane-controller", clusterAPIVersions(), "capi-kubeadm", "65532", 3 * s},
		{"quay.io/capk/capk-manager", []string{"v0.11.[12]"}, "capk", "", 3 * s},
		{"ghcr.io/butlerdotdev/capi-steward", []string{"v0.3.0"}, "capi-steward", "65532", 3 * s},
		{"ghcr.io/butlerdotdev/butler-controller", []string{"0.2[68].0", "latest"}, "butler-controller", "65532", 3 * s},
		{"ghcr.io/butlerdotdev/butler-server", []string{"0.22.0", "latest"}, "butler-server", "65532", 3 * s},
		{"ghcr.io/butlerdotdev/butler-console", []string{"0.16.1", "latest"}, "butler-console", "101", 3 * s},
		{"ghcr.io/controlplaneio-fluxcd/flux-operator", appVersions("flux-operator"), fluxDir + "flux-operator", "65532", 3 * s},
		{"ghcr.io/fluxcd/source-controller", []string{"v1.*"}, fluxDir + "source-controller", "65534", 3 * s},
		{"ghcr.io/fluxcd/kustomize-controller", []string{"v1.*"}, fluxDir + "kustomize-controller", "65534", 3 * s},
		{"ghcr.io/fluxcd/helm-controller", []string{"v1.*"}, fluxDir + "helm-controller", "65534", 3 * s},
		{"ghcr.io/fluxcd/notification-controller", []string{"v1.*"}, "pause", "65534", 3 * s},

		// What a Talos node pulls for itself. The lab runs the real programs, so these only have to exist.
		{"ghcr.io/siderolabs/kubelet", kubernetes, "pause", "", 6 * s},
		{"registry.k8s.io/kube-*", kubernetes, "pause", "", 3 * s},
		{"registry.k8s.io/etcd", []string{"v3.*"}, "pause", "", 3 * s},
		{"registry.k8s.io/coredns/coredns", []string{"v1.*"}, "pause", "65532", 2 * s},
		{"ghcr.io/siderolabs/installer", talos, "pause", "", 8 * s},
		{"factory.talos.dev/*installer/*", talos, "pause", "", 8 * s},
	}
}

func findImage(repository, tag string) (image, bool) {
	if unpublishedInstaller(repository, tag) {
		return image{}, false
	}
	for _, img := range images() {
		if matches(img.repository, repository) && slices.ContainsFunc(img.tags, func(p string) bool { return matches(p, tag) }) {
			img.repository = repository
			return img, true
		}
	}
	return image{}, false
}

func matches(pattern, name string) bool {
	ok, _ := path.Match(pattern, name) // the patterns are constants
	return ok
}

func registryHosts() []string {
	hosts := []string{WritableRegistry, Mirror, "registry-1.docker.io", "index.docker.io"}
	for _, img := range images() {
		host, _, _ := strings.Cut(img.repository, "/")
		hosts = append(hosts, host)
	}
	return hosts
}

// canonicalRegistry gives a host's name as image references write it.
func canonicalRegistry(host string) string {
	if strings.HasSuffix(host, ".docker.io") {
		return "docker.io"
	}
	return host
}

// chart is one chart and where it is published. Its files are in charts/NAME.
type chart struct {
	name       string
	repository string
	// archive is the URL of a version's archive, absolute or relative as the real index has it. An OCI chart has none.
	archive     string
	kubeVersion string
	// releases has the pinned one first. All share the same templates.
	releases []release
}

type release struct{ version, appVersion string }

func charts() []chart {
	const butler = "oci://ghcr.io/butlerdotdev/charts"
	hello := []release{{"1.0.0", "1.0.0"}, {"1.1.0", "1.1.0"}}
	return []chart{
		{"cilium", "https://helm.cilium.io", "cilium-VERSION.tgz", ">=1.21.0-0",
			[]release{{"1.19.4", "1.19.4"}, {"1.19.3", "1.19.3"}, {"1.19.5", "1.19.5"}, {"1.20.0", "1.20.0"}}},
		{"cert-manager", "https://charts.jetstack.io", "charts/cert-manager-VERSION.tgz", ">=1.22.0-0",
			[]release{{"v1.20.2", "v1.20.2"}, {"v1.20.1", "v1.20.1"}}},
		{"longhorn", "https://charts.longhorn.io",
			"https://github.com/longhorn/charts/releases/download/longhorn-VERSION/longhorn-VERSION.tgz", ">=1.25.0-0",
			[]release{{"1.11.2", "v1.11.2"}, {"1.11.1", "v1.11.1"}}},
		{"metallb", "https://metallb.github.io/metallb",
			"https://github.com/metallb/metallb/releases/download/metallb-chart-VERSION/metallb-VERSION.tgz", ">=1.19.0-0",
			[]release{{"0.15.3", "v0.15.3"}, {"0.15.2", "v0.15.2"}}},
		{"traefik", "https://traefik.github.io/charts", "https://traefik.github.io/charts/traefik/traefik-VERSION.tgz", ">=1.25.0-0",
			[]release{{"40.2.0", "v3.7.1"}, {"40.1.0", "v3.7.1"}}},
		{"steward", butler, "", ">=1.21.0-0", []release{{"0.4.0", "0.4.0"}}},
		{"butler-crds", butler, "", ">=1.28.0-0", []release{{"0.22.0", "v1alpha1"}, {"0.20.0", "v1alpha1"}}},
		{"butler-addons", butler, "", ">=1.28.0-0", []release{{"0.8.4", "v1alpha1"}}},
		{"butler-controller", butler, "", ">=1.28.0-0", []release{{"0.28.1", "0.28.0"}, {"0.27.0", "0.26.0"}}},
		{"butler-console", butler, "", ">=1.28.0-0", []release{{"0.14.2", "0.16.1"}}},
		{"flux-operator", "oci://ghcr.io/controlplaneio-fluxcd/charts", "", ">=1.22.0-0",
			[]release{{"0.49.0", "v0.49.0"}, {"0.48.0", "v0.48.0"}}},
		{"hello", "https://charts.lab.internal", "hello-VERSION.tgz", "", hello},
		{"hello", "oci://oci.lab.internal/charts", "", "", hello},
	}
}

// appVersions returns the image tags that a chart's releases name.
func appVersions(name string) []string {
	var tags []string
	for _, c := range charts() {
		for _, r := range c.releases {
			if c.name == name {
				tags = append(tags, "v"+strings.TrimPrefix(r.appVersion, "v"))
			}
		}
	}
	return tags
}

func chartHosts() []string {
	var hosts []string
	for _, c := range charts() {
		for _, address := range []string{c.repository, c.archive} {
			if rest, absolute := strings.CutPrefix(address, "https://"); absolute {
				host, _, _ := strings.Cut(rest, "/")
				hosts = append(hosts, host)
			}
		}
	}
	return hosts
}
