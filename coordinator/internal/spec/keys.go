package spec

import (
	"slices"
	"time"

	"go.yaml.in/yaml/v3"
)

// The releases that a file gets when it names none.
const (
	DefaultTalosVersion      = "v1.12.1"
	DefaultKubernetesVersion = "1.34.3"
)

// key describes one key of the cluster file. The tree of keys drives the reader, its hints and the JSON Schema.
// A key is a single value (scalar), a block (keys), a list (item), a table with free names (entry) or has a form of
// its own (form); with none of these set, it may hold anything and is not read.
type key struct {
	name, help string
	scalar     *scalar
	keys       []key
	item       *key
	entry      *key
	form       *form
	// names holds the names that a table allows; when nil, any.
	names []string
	// fallback is the default, as it would be written in the file.
	fallback string
	required bool
	// noEffect, when set, is why the key's value is dropped with a note.
	noEffect string
}

// form is a kind of key that reads its YAML itself.
type form struct {
	// read reports its own problems, and returns a value that encodes as JSON, or nil.
	read   func(r *reader, path string, n *yaml.Node) any
	schema schemaNode
}

func value(name string, s *scalar, help string) key { return key{name: name, help: help, scalar: s} }
func block(name, help string, keys ...key) key      { return key{name: name, help: help, keys: keys} }
func list(name, help string, item key) key          { return key{name: name, help: help, item: &item} }

func table(name, help string, names []string, s *scalar) key {
	return key{name: name, help: help, names: names, entry: &key{scalar: s}}
}

func (k key) or(fallback string) key    { k.fallback = fallback; return k }
func (k key) needed() key               { k.required = true; return k }
func (k key) ignored(reason string) key { k.noEffect = reason; return k }

func fileKeys(o options) key {
	return block("", "A Talos Kubernetes cluster on Harvester.", append([]key{
		value("provider", choice("harvester"), "Where the machines run.").or("harvester"),
		clusterKeys(),
		networkKeys(),
		talosKeys(),
		block("kubernetes", "The Kubernetes release.",
			value("version", version("Kubernetes", "", 30, 35, DefaultKubernetesVersion),
				"The Kubernetes release, from 1.30 to 1.35.").or(DefaultKubernetesVersion)),
		addonKeys(),
		block("agent", "The node agent.",
			value("mode", choice(string(StaticPod), string(DaemonSet)),
				"A static pod reports before etcd exists; a DaemonSet only once Kubernetes runs.").or(string(StaticPod))),
		block("images", "Where nodes get Furrow's own images.",
			value("registry", matching(domainPattern+`(?::[0-9]{1,5})?(?:/[a-z0-9]+(?:[._-]+[a-z0-9]+)*)*`,
				"host[:port][/path] in lower case, with no scheme, tag or trailing slash"),
				"The registry that `furrow images push` filled. When unset, the coordinator serves the images."),
			value("advertiseAddress", address(), "The address at which nodes reach the workstation, as when it is behind NAT.")),
		registryKeys(),
		block("diagnosis", "How long Furrow waits before it calls something stuck.",
			table("deadlines", "By kind of step, how long a step may go without progress.", o.stepKinds, duration(time.Second)),
			table("holdOffs", "By finding code, how long a condition must last before it is reported.", o.codes, duration(0))),
		providerKeys(o),
		healingKeys(),
		backupKeys(),
	}, tenancyKeys()...)...)
}

func clusterKeys() key {
	controlPlane := []key{value("replicas", integer(1, 9), "How many control planes: an odd number. The default is 3, or 1 for single-node.")}
	workers := []key{value("replicas", integer(0, maxNodes-1), "How many workers. With none, the control planes run the workloads.")}
	pool := []key{
		value("name", label(), "The pool's name. Its machines are called CLUSTER-POOL-0 and so on.").needed(),
		value("replicas", integer(0, maxNodes-1), "How many workers the pool has.").needed(),
	}
	for _, k := range sizeKeys() {
		controlPlane = append(controlPlane, k.needed())
		workers = append(workers, value(k.name, orZero(k.scalar), k.help))
		pool = append(pool, k.needed())
	}
	return block("cluster", "The cluster's name and machines.",
		value("name", label(), "The cluster's name, which starts the name of each VM.").needed(),
		value("topology", choice(string(HA), string(SingleNode)), "One node for everything, or several.").or(string(HA)),
		block("controlPlane", "The machines that run etcd and the Kubernetes API.", slices.Concat(controlPlane, machineKeys())...).needed(),
		block("workers", "The machines that run workloads.", slices.Concat(workers, machineKeys(), placementKeys())...),
		list("workerPools", "Further workers, in named pools.", block("", "", slices.Concat(pool, machineKeys(), placementKeys())...)),
	).needed()
}

func machineKeys() []key {
	return []key{
		list("extraDisks", "Data disks for Longhorn, on each machine.", block("", "",
			value("sizeGB", size(1, 65536, unit{"GiB", 1024}), "The disk's size, in GiB.").needed(),
			value("storageClass", objectName(), "The Harvester storage class of the disk. When unset, the pool's, or else Harvester's default."))),
		value("storageClass", objectName(), "The Harvester storage class of the data disks that name none."),
		list("addresses", "With static addressing, each machine's address and prefix length, in order.", key{scalar: hostAddress()}),
		list("macs", "Each machine's MAC address, in order, as for DHCP reservations. When unset, Furrow makes them up.", key{scalar: mac()}),
	}
}

func sizeKeys() []key {
	return []key{
		value("cpu", integer(1, 128), "CPU cores for each machine."),
		value("memoryMB", size(2048, 4<<20, unit{"MiB", 1}), "Memory for each machine, in MiB."),
		value("diskGB", size(20, 65536, unit{"GiB", 1024}), "The system disk of each machine, in GiB."),
	}
}

func networkKeys() key {
	return block("network", "The cluster's addresses.",
		value("podCIDR", network(8, 24), "The network of pods. Each node takes a /24 of it.").or("10.244.0.0/16"),
		value("serviceCIDR", network(12, 28), "The network of Services.").or("10.96.0.0/12"),
		value("vip", address(), "A free address on the VM network for the Kubernetes API. When unset, the first control plane's own is used."),
		block("loadBalancerPool", "Free addresses on the VM network for Services of type LoadBalancer.",
			value("start", address(), "The pool's first address."),
			value("end", address(), "The pool's last address.")),
		value("mtu", orZero(integer(576, 9000)), "The MTU of the nodes' network interface. When unset or 0, it is left alone."),
		value("jumboFrames", boolean(), "Confirms that the network carries an MTU above 1500."),
		value("addressing", choiceOr("dhcp", string(Static), string(ManagedDHCP)),
			"Where nodes get their addresses: the network's DHCP server (the default), this file, or Harvester's managed DHCP."),
		value("gateway", address(), "With static addressing, the nodes' default gateway."),
		list("dnsServers", "The nodes' DNS servers. When unset, those that DHCP gives, or else Talos's defaults.", key{scalar: address()}),
		value("vipMode", choiceOr("kube-vip", string(TalosVIP)), "What holds the VIP: kube-vip (the default), or Talos itself."),
		proxyKeys(),
		list("caRoots", "PEM files of certificate authorities to trust beside the usual ones.", checkedFile("", "", checkCertificates)))
}

func talosKeys() key {
	return block("talos", "The nodes' operating system.",
		value("version", version("Talos", "v", 12, 12, DefaultTalosVersion), "The Talos release of the image: 1.12.x.").or(DefaultTalosVersion),
		value("schematic", lowered(matching(`[0-9a-f]{64}`, "the 64 hexadecimal digits that the Talos Image Factory gave")),
			"The Image Factory schematic that the image was built from."),
		list("timeServers", "NTP servers. When unset, Talos's default.", key{scalar: host()}),
		value("discoveryService", noneOr(webURL()), "The URL of your own Talos discovery service, or none. When unset, the public one."),
		patchKeys())
}

func addonKeys() key {
	return block("addons", "What is installed on the cluster.", append([]key{
		block("cni", "The pod network.", value("type", choice("cilium", None), "Cilium, or none to install your own.").or("cilium")),
		block("storage", "Persistent volumes.", value("type", choice("longhorn", None), "Longhorn, or none.").or("longhorn")),
		block("loadBalancer", "Addresses for Services of type LoadBalancer.",
			value("type", choice("metallb", None), "MetalLB, or none.").or("metallb"),
			value("addressPool", addressRange(), "The older spelling of network.loadBalancerPool, as first-last.")),
	}, platformAddonKeys()...)...)
}

func providerKeys(o options) key {
	kubeconfig := value("kubeconfigPath", anyText(), "The path of Harvester's kubeconfig, relative to this file. ~ is your home directory.")
	kubeconfig.required = o.kubeconfig == ""
	keys := []key{block("harvester", "Where the VMs go.",
		kubeconfig,
		value("namespace", label(), "The Harvester namespace of the VMs.").or("default"),
		value("networkName", reference(), "The VM network, as namespace/name.").needed(),
		value("imageName", reference(), "The Talos image, as namespace/name: the object's name, not its display name. When unset, Furrow imports it."),
	).needed()}
	for _, name := range []string{"nutanix", "proxmox", "gcp", "aws", "azure"} {
		keys = append(keys, key{name: name, help: "Another of Butler's providers. Not read."}.ignored("Furrow builds on Harvester only"))
	}
	return block("providerConfig", "The provider's settings.", keys...).needed()
}
