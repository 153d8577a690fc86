package upstream

import "slices"

// provider is a Cluster API provider's release. The exported fields fill provider.yaml.
type provider struct {
	project, file string
	versions      []string
	definitions   []definition
	// contract is the label by which Cluster API finds the version of its kinds.
	contract string
	// series is the one entry of metadata.yaml.
	series string

	Label, Namespace, Prefix, Image, Version string
	Args                                     []string
	HealthPort                               int
	Tolerates                                string
	Restricted                               bool
	// Webhooks are the kinds of configuration, which cover the resources of Group that Admits lists.
	Webhooks      []string
	Group, Admits string
}

func clusterAPIVersions() []string { return []string{"v1.13.2", "v1.13.1"} }

func providers() []provider {
	const infrastructure, controlPlane = "infrastructure.cluster.x-k8s.io", "controlplane.cluster.x-k8s.io"
	bootstrap := clusterAPI("bootstrap", "bootstrap-kubeadm", "capi-kubeadm-bootstrap", "kubeadm-bootstrap",
		"bootstrap.cluster.x-k8s.io", "KubeadmConfig", "KubeadmConfigTemplate")
	bootstrap.Args = append(bootstrap.Args, "--bootstrap-token-ttl=${KUBEADM_BOOTSTRAP_TOKEN_TTL:=15m}")
	return []provider{
		clusterAPI("core", "cluster-api", "capi", "cluster-api",
			"cluster.x-k8s.io", "Cluster", "ClusterClass", "MachineDeployment", "MachineSet", "Machine"),
		bootstrap,
		clusterAPI("control-plane", "control-plane-kubeadm", "capi-kubeadm-control-plane", "kubeadm-control-plane",
			controlPlane, "KubeadmControlPlane"),
		{
			project: "kubernetes-sigs/cluster-api-provider-kubevirt", file: "infrastructure-components.yaml", versions: []string{"v0.11.2", "v0.11.1"},
			definitions: kinds(infrastructure, "v1alpha1", namespaced, "KubevirtCluster", "KubevirtMachine", "KubevirtMachineTemplate"),
			contract:    "cluster.x-k8s.io/v1beta1: v1alpha1", series: "{major: 0, minor: 11, contract: v1beta2}",
			Label: "kubevirt", Namespace: "capk-system", Prefix: "capk", Image: "quay.io/capk/capk-manager",
			Args: []string{"--feature-gates=MachinePool=false"}, HealthPort: 9440, Tolerates: "master",
			Webhooks: []string{"Validating"}, Group: infrastructure, Admits: "kubevirtmachinetemplates",
		},
		{
			project: "butlerdotdev/cluster-api-control-plane-provider-steward", file: "control-plane-components.yaml", versions: []string{"v0.3.0"},
			definitions: kinds(controlPlane, "v1alpha1", namespaced, "StewardControlPlane", "StewardControlPlaneTemplate"),
			// As upstream's, its metadata does not list its own series.
			contract: "cluster.x-k8s.io/v1beta1: v1alpha1", series: "{major: 0, minor: 1, contract: v1beta1}",
			Label: "steward", Namespace: "steward-system", Prefix: "capi-steward", Image: "ghcr.io/butlerdotdev/capi-steward",
			HealthPort: 8081, Restricted: true,
		},
	}
}

// clusterAPI is one of the three providers in Cluster API's own release.
func clusterAPI(file, label, prefix, image, group string, names ...string) provider {
	p := provider{
		project: "kubernetes-sigs/cluster-api", file: file + "-components.yaml", versions: clusterAPIVersions(),
		definitions: kinds(group, "v1beta2", namespaced, names...), series: "{major: 1, minor: 13, contract: v1beta2}",
		Label: label, Namespace: prefix + "-system", Prefix: prefix, Image: "registry.k8s.io/cluster-api/" + image + "-controller",
		Args: []string{
			"--diagnostics-address=${CAPI_DIAGNOSTICS_ADDRESS:=:8443}", "--insecure-diagnostics=${CAPI_INSECURE_DIAGNOSTICS:=false}",
			"--feature-gates=MachinePool=${EXP_MACHINE_POOL:=true},PriorityQueue=${EXP_PRIORITY_QUEUE:=true}",
		},
		HealthPort: 9440, Tolerates: "control-plane", Restricted: true, Webhooks: []string{"Mutating", "Validating"}, Group: group,
	}
	if file != "core" {
		p.contract = "cluster.x-k8s.io/v1beta2: v1beta2"
	}
	for _, d := range p.definitions {
		p.Admits += d.plural() + ","
	}
	return p
}

func gatewayDefinitions() []definition {
	const group = "gateway.networking.k8s.io"
	return slices.Concat(
		kinds(group, "v1", clusterWide, "GatewayClass"),
		kinds(group, "v1", namespaced, "Gateway", "GRPCRoute", "HTTPRoute"),
		kinds(group, "v1beta1", namespaced, "ReferenceGrant"),
		kinds(group, "v1alpha2", namespaced, "TCPRoute", "TLSRoute", "UDPRoute"))
}
