package spec

import "net/netip"

// Butler is the type of platform that a file gets when it names none.
const Butler = "butler"

// Flux is the one type of addons.gitOps.
const Flux = "flux"

// PlatformAddons holds what is installed on top of a working cluster.
type PlatformAddons struct {
	// Platform is zero when the file does not say. Ask Spec.HasPlatform.
	Platform         Choice    `json:"platform,omitzero"`
	GitOps           GitOps    `json:"gitOps,omitzero"`
	CAPI             Component `json:"capi,omitzero"`
	ButlerController Component `json:"butlerController,omitzero"`
	Console          Console   `json:"console,omitzero"`
	// Overrides is keyed by the name of one of Furrow's own addons.
	Overrides map[string]AddonSource `json:"overrides,omitempty"`
	Charts    []UserAddon            `json:"charts,omitempty"`
	Manifests []UserAddon            `json:"manifests,omitempty"`
}

// AddonSource says where an addon comes from, and what it is given.
type AddonSource struct {
	Version string `json:"version,omitempty"`
	// Repository serves a chart, and URL a manifest. Path is either, and takes their place.
	Repository string    `json:"repository,omitempty"`
	URL        string    `json:"url,omitempty"`
	Path       LocalFile `json:"path,omitzero"`
	// Values are laid over those of ValuesFile.
	Values     Document  `json:"values,omitempty"`
	ValuesFile LocalFile `json:"valuesFile,omitzero"`
}

// UserAddon is a chart or a manifest that the file adds.
type UserAddon struct {
	Name        string   `json:"name"`
	Namespace   string   `json:"namespace,omitempty"`
	PodSecurity string   `json:"podSecurity,omitempty"`
	DependsOn   []string `json:"dependsOn,omitempty"`
	// Chart is the chart's name in its repository, when that is not Name.
	Chart string `json:"chart,omitempty"`
	AddonSource
	// Inline holds a manifest's objects.
	Inline []Document `json:"inline,omitempty"`
}

// GitOps says whether Flux is installed, and what it follows.
type GitOps struct {
	Type           string    `json:"type"`
	URL            string    `json:"url,omitempty"`
	Ref            string    `json:"ref,omitempty"`
	Path           string    `json:"path,omitempty"`
	Username       string    `json:"username,omitempty"`
	PasswordFile   LocalFile `json:"passwordFile,omitzero"`
	SSHKeyFile     LocalFile `json:"sshKeyFile,omitzero"`
	KnownHostsFile LocalFile `json:"knownHostsFile,omitzero"`
	CAFile         LocalFile `json:"caFile,omitzero"`
}

// Component is one part of the platform.
type Component struct {
	// Enabled is nil when the file does not say.
	Enabled *bool  `json:"enabled,omitempty"`
	Version string `json:"version,omitempty"`
	Image   string `json:"image,omitempty"`
}

// Wanted reports whether the file leaves the component on.
func (c Component) Wanted() bool { return c.Enabled == nil || *c.Enabled }

// Console is Butler's web console. Its passwords are never kept.
type Console struct {
	Component
	Ingress ConsoleIngress `json:"ingress,omitzero"`
}

// ConsoleIngress says how the console is reached.
type ConsoleIngress struct {
	Enabled       bool   `json:"enabled,omitempty"`
	Host          string `json:"host,omitempty"`
	ClassName     string `json:"className,omitempty"`
	TLS           bool   `json:"tls,omitempty"`
	TLSSecretName string `json:"tlsSecretName,omitempty"`
}

// Tenancy holds Butler's settings for tenant clusters.
type Tenancy struct {
	ControlPlaneExposure Exposure        `json:"controlPlaneExposure,omitzero"`
	MultiTenancyMode     string          `json:"multiTenancyMode,omitempty"`
	NetworkPool          NetworkPool     `json:"networkPool,omitzero"`
	ProviderNetwork      ProviderNetwork `json:"providerNetwork,omitzero"`
}

// Exposure says how Steward exposes tenants' API servers.
type Exposure struct {
	Mode             string `json:"mode,omitempty"`
	Hostname         string `json:"hostname,omitempty"`
	IngressClassName string `json:"ingressClassName,omitempty"`
	ControllerType   string `json:"controllerType,omitempty"`
	GatewayRef       string `json:"gatewayRef,omitempty"`
}

// NetworkPool is the addresses that Butler hands to tenants.
type NetworkPool struct {
	Name             string           `json:"name,omitempty"`
	CIDR             netip.Prefix     `json:"cidr,omitzero"`
	Reserved         []Reservation    `json:"reserved,omitempty"`
	TenantAllocation TenantAllocation `json:"tenantAllocation,omitzero"`
}

// Reservation is a part of a NetworkPool that no tenant gets.
type Reservation struct {
	CIDR        netip.Prefix `json:"cidr"`
	Description string       `json:"description,omitempty"`
}

// TenantAllocation is the part of a NetworkPool that tenants get.
type TenantAllocation struct {
	Start    netip.Addr  `json:"start,omitzero"`
	End      netip.Addr  `json:"end,omitzero"`
	Defaults TenantShare `json:"defaults,omitzero"`
}

// TenantShare is how many addresses a tenant gets.
type TenantShare struct {
	LBPoolPerTenant int `json:"lbPoolPerTenant,omitempty"`
	NodesPerTenant  int `json:"nodesPerTenant,omitempty"`
}

// ProviderNetwork describes the network of tenants' machines.
type ProviderNetwork struct {
	Mode           string             `json:"mode,omitempty"`
	PoolRefs       []PoolRef          `json:"poolRefs,omitempty"`
	Gateway        netip.Addr         `json:"gateway,omitzero"`
	DNSServers     []netip.Addr       `json:"dnsServers,omitempty"`
	Subnet         string             `json:"subnet,omitempty"`
	LoadBalancer   TenantLoadBalancer `json:"loadBalancer,omitzero"`
	QuotaPerTenant TenantQuota        `json:"quotaPerTenant,omitzero"`
}

// PoolRef names a NetworkPool.
type PoolRef struct {
	Name     string `json:"name"`
	Priority int    `json:"priority,omitempty"`
}

// TenantLoadBalancer sizes tenants' load balancer pools.
type TenantLoadBalancer struct {
	AllocationMode  string `json:"allocationMode,omitempty"`
	InitialPoolSize int    `json:"initialPoolSize,omitempty"`
	DefaultPoolSize int    `json:"defaultPoolSize,omitempty"`
	GrowthIncrement int    `json:"growthIncrement,omitempty"`
}

// TenantQuota caps a tenant's addresses.
type TenantQuota struct {
	MaxLoadBalancerIPs int `json:"maxLoadBalancerIPs,omitempty"`
	MaxNodeIPs         int `json:"maxNodeIPs,omitempty"`
}
