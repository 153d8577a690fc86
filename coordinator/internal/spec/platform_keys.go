package spec

import "math"

func platformAddonKeys() []key {
	enabled := value("enabled", boolean(), "Whether it is wanted.")
	release := value("version", matching(`[A-Za-z0-9_][A-Za-z0-9_.+-]{0,127}`, "a version or tag, such as v1.2.3 or latest"), "Its version.")
	const noConsole = "a cluster file is no place for a secret, so the console makes its own, and `furrow up` says how to read the password"
	return append([]key{
		block("platform", "The management platform: Gateway API, Steward, Cluster API and Butler.",
			value("type", choice(Butler, None), "Butler, which is the default, or none for a plain cluster.")),
		gitOpsKeys(),
		block("capi", "Cluster API.", enabled, release),
		block("butlerController", "Butler's controller.", enabled, release,
			value("image", matching(`[a-z0-9][A-Za-z0-9._:/@-]*`, "an image's repository, such as registry.example.com/team/name"), "Its image's repository.")),
		block("console", "Butler's web console.", enabled, release,
			block("ingress", "How the console is reached.", enabled,
				value("host", host(), "The console's host name."),
				value("className", objectName(), "The ingress class."),
				value("tls", boolean(), "Whether to serve HTTPS."),
				value("tlsSecretName", objectName(), "The Secret that holds the certificate.")),
			block("auth", "The console's secrets. Never kept or shown.",
				value("adminPassword", anyText(), "The first administrator's password.").ignored(noConsole),
				value("jwtSecret", anyText(), "The key that signs sessions.").ignored(noConsole))),
	}, userAddonKeys()...)
}

func gitOpsKeys() key {
	url := matching(`https?://[^\s/@]+(?:/\S*)?|ssh://(?:[^\s/@:]+@)?[^\s/@]+/\S+`,
		"https://host/path or ssh://git@host/path, with no password in it")
	return block("gitOps", "Flux, installed by Flux Operator.",
		value("type", choice(Flux, None), "Flux, or none, which is the default."),
		value("url", unquoted(url), "The Git repository to sync. Without it Flux is installed and follows nothing."),
		value("ref", matching(`[^\s~^:?*\[\\]+`, "a branch, or a full name such as refs/tags/v1"), "The branch, or a full name such as refs/tags/v1. The default is main."),
		value("path", anyText(), "The directory of the repository to apply. The default is its root."),
		value("username", anyText(), "The user for HTTPS. The default is git."),
		localFile("passwordFile", "A file with the password or token for HTTPS."),
		localFile("sshKeyFile", "A file with the private key for SSH."),
		localFile("knownHostsFile", "A file with the server's SSH keys, as ssh-keyscan prints them."),
		localFile("caFile", "A file with the CA certificate of an HTTPS server that is not publicly trusted."))
}

func tenancyKeys() []key {
	count := integer(0, math.MaxInt32)
	positive := orZero(integer(1, math.MaxInt32))
	return []key{
		block("controlPlaneExposure", "How Steward exposes tenants' API servers.",
			value("mode", choice("LoadBalancer", "Ingress", "Gateway"), "What carries the traffic."),
			value("hostname", lowered(matching(`(?:\*\.)?`+domainPattern, "a domain, such as *.k8s.example.com")), "The tenants' domain. Needed for Ingress and Gateway."),
			value("ingressClassName", objectName(), "The ingress class."),
			value("controllerType", choice("haproxy", "nginx", "traefik", "generic"), "The ingress controller."),
			value("gatewayRef", reference(), "The Gateway, as namespace/name. Needed for Gateway.")),
		value("multiTenancyMode", choice("Enforced", "Optional", "Disabled"), "Whether Butler's tenants must belong to teams."),
		block("networkPool", "The addresses that Butler hands to tenants.",
			value("name", objectName(), "The pool's name."),
			value("cidr", network(1, 32), "The pool's network."),
			list("reserved", "Parts that no tenant gets.", block("", "",
				value("cidr", network(1, 32), "The reserved network.").needed(),
				value("description", anyText(), "What it is reserved for."))),
			block("tenantAllocation", "The part that tenants get.",
				value("start", address(), "Its first address."),
				value("end", address(), "Its last address."),
				block("defaults", "Each tenant's share.",
					value("lbPoolPerTenant", count, "Load balancer addresses."),
					value("nodesPerTenant", count, "Node addresses.")))),
		block("providerNetwork", "The network of Butler's tenants.",
			value("mode", choice("ipam", "cloud"), "Who assigns addresses."),
			list("poolRefs", "The pools to draw from.", block("", "",
				value("name", objectName(), "The pool's name.").needed(),
				value("priority", count, "Its place in the order."))),
			value("gateway", address(), "The tenants' default gateway."),
			list("dnsServers", "The tenants' DNS servers.", key{scalar: address()}),
			value("subnet", anyText(), "The tenants' subnet."),
			block("loadBalancer", "The tenants' load balancer pools.",
				value("allocationMode", choice("static", "elastic"), "Whether a pool grows."),
				value("initialPoolSize", positive, "An elastic pool's first size."),
				value("defaultPoolSize", positive, "A static pool's size."),
				value("growthIncrement", positive, "How much an elastic pool grows at a time.")),
			block("quotaPerTenant", "Each tenant's limits.",
				value("maxLoadBalancerIPs", count, "The most load balancer addresses."),
				value("maxNodeIPs", count, "The most node addresses."))),
	}
}
