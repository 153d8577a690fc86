// Package spec reads the cluster file and holds its resolved form: defaults filled in, spellings
// normalised, paths absolute. A Spec's JSON uses the file's own key names.
package spec

import "net/netip"

// Spec is a resolved cluster file.
type Spec struct {
	Provider       string         `json:"provider"`
	Cluster        Cluster        `json:"cluster"`
	Network        Network        `json:"network"`
	Talos          Talos          `json:"talos"`
	Kubernetes     Kubernetes     `json:"kubernetes"`
	Addons         Addons         `json:"addons"`
	Agent          Agent          `json:"agent"`
	Images         Images         `json:"images,omitzero"`
	Registries     Registries     `json:"registries,omitzero"`
	Diagnosis      Diagnosis      `json:"diagnosis,omitzero"`
	ProviderConfig ProviderConfig `json:"providerConfig"`
	Healing        Healing        `json:"healing,omitzero"`
	Backup         Backup         `json:"backup,omitzero"`
	Tenancy
}

// Topology says whether the cluster is one node or many.
type Topology string

// The topologies.
const (
	HA         Topology = "ha"
	SingleNode Topology = "single-node"
)

// Cluster names the cluster and sizes its machines.
type Cluster struct {
	Name         string   `json:"name"`
	Topology     Topology `json:"topology"`
	ControlPlane Pool     `json:"controlPlane"`
	Workers      Pool     `json:"workers,omitzero"`
	// WorkerPools holds the named pools, in the order of the file. A pool may have no replicas.
	WorkerPools []WorkerPool `json:"workerPools,omitempty"`
}

// Pool is a number of like machines.
type Pool struct {
	Replicas   int    `json:"replicas"`
	CPU        int    `json:"cpu"`
	MemoryMB   int    `json:"memoryMB"`
	DiskGB     int    `json:"diskGB"`
	ExtraDisks []Disk `json:"extraDisks,omitempty"`
	// StorageClass is the class of the data disks that name none.
	StorageClass string            `json:"storageClass,omitempty"`
	Labels       map[string]string `json:"labels,omitempty"`
	Taints       []Taint           `json:"taints,omitempty"`
	// Addresses and MACs go to the machines in order. Either may list more than there are machines.
	Addresses []netip.Prefix `json:"addresses,omitempty"`
	MACs      []string       `json:"macs,omitempty"`
}

// WorkerPool is a pool of workers with a name of its own.
type WorkerPool struct {
	Name string `json:"name"`
	Pool
}

// Disk is a data disk.
type Disk struct {
	SizeGB       int    `json:"sizeGB"`
	StorageClass string `json:"storageClass,omitempty"`
}

// Network holds the cluster's addresses.
type Network struct {
	PodCIDR     netip.Prefix `json:"podCIDR"`
	ServiceCIDR netip.Prefix `json:"serviceCIDR"`
	// VIP is unset when the first control plane's own address is the endpoint.
	VIP              netip.Addr `json:"vip,omitzero"`
	LoadBalancerPool Range      `json:"loadBalancerPool,omitzero"`
	MTU              int        `json:"mtu,omitempty"`
	JumboFrames      bool       `json:"jumboFrames,omitempty"`
	Addressing       Addressing `json:"addressing,omitempty"`
	// Gateway is set only with Static addressing, and may be unset on a network with no router.
	Gateway    netip.Addr   `json:"gateway,omitzero"`
	DNSServers []netip.Addr `json:"dnsServers,omitempty"`
	VIPMode    VIPMode      `json:"vipMode,omitempty"`
	Proxy      Proxy        `json:"proxy,omitzero"`
	// CARoots holds PEM files of certificate authorities to trust beside the usual ones.
	CARoots []LocalFile `json:"caRoots,omitempty"`
}

// Addressing says how nodes get their addresses.
type Addressing string

// The ways of addressing. The default resolves to the empty string, whether or not the file spells it out.
const (
	DHCP        Addressing = ""
	Static      Addressing = "static"
	ManagedDHCP Addressing = "managed-dhcp"
)

// VIPMode says what holds the VIP.
type VIPMode string

// The VIP modes. The default resolves to the empty string, whether or not the file spells it out.
const (
	KubeVIP  VIPMode = ""
	TalosVIP VIPMode = "talos"
)

// Range is the addresses from Start to End, both included. The zero Range is empty.
type Range struct {
	Start netip.Addr `json:"start"`
	End   netip.Addr `json:"end"`
}

// Talos describes the nodes' operating system.
type Talos struct {
	// Version has a leading v.
	Version     string   `json:"version"`
	Schematic   string   `json:"schematic,omitempty"`
	TimeServers []string `json:"timeServers,omitempty"`
	// DiscoveryService is a URL, None, or empty for Talos's public service.
	DiscoveryService string  `json:"discoveryService,omitempty"`
	Patches          []Patch `json:"patches,omitempty"`
}

// Kubernetes picks the Kubernetes release.
type Kubernetes struct {
	// Version has no leading v.
	Version string `json:"version"`
}

// None is the addon type that turns an addon off.
const None = "none"

// Addons picks what is installed on the cluster.
type Addons struct {
	CNI          Choice `json:"cni"`
	Storage      Choice `json:"storage"`
	LoadBalancer Choice `json:"loadBalancer"`
	PlatformAddons
}

// Choice picks one implementation of an addon, or None.
type Choice struct {
	Type string `json:"type"`
}

// AgentMode says how the agent is run.
type AgentMode string

// The agent modes.
const (
	StaticPod AgentMode = "static-pod"
	DaemonSet AgentMode = "daemonset"
)

// Agent configures the node agent.
type Agent struct {
	Mode AgentMode `json:"mode"`
}

// Images says where nodes get Furrow's own images.
type Images struct {
	// Registry is where `furrow images push` put them. When empty the coordinator serves them.
	Registry string `json:"registry,omitempty"`
	// AdvertiseAddress is where nodes reach the workstation, if not at its address on the route to them.
	AdvertiseAddress netip.Addr `json:"advertiseAddress,omitzero"`
}

// Diagnosis overrides how long Furrow waits before it calls something stuck.
type Diagnosis struct {
	// Deadlines holds, by kind of step, how long a step may go without progress.
	Deadlines map[string]Duration `json:"deadlines,omitempty"`
	// HoldOffs holds, by finding code, how long a condition must last before it is reported.
	HoldOffs map[string]Duration `json:"holdOffs,omitempty"`
}

// ProviderConfig holds the settings of the infrastructure provider.
type ProviderConfig struct {
	Harvester Harvester `json:"harvester"`
}

// Harvester says where the VMs go.
type Harvester struct {
	KubeconfigPath string `json:"kubeconfigPath"`
	Namespace      string `json:"namespace"`
	// NetworkName and ImageName are written namespace/name. With no ImageName, Furrow imports the image.
	NetworkName string `json:"networkName"`
	ImageName   string `json:"imageName,omitempty"`
}
