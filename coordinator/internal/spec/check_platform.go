package spec

import (
	"fmt"
	"reflect"
	"regexp"
	"strings"
)

// Steward's etcd has stewardVolumes members, each with a volume of stewardVolumeGB.
const (
	stewardVolumes  = 3
	stewardVolumeGB = 8
)

// HasPlatform reports whether the cluster gets Butler's platform: when the file asks for it, or says nothing and
// the platform can work.
func (s Spec) HasPlatform() bool {
	chosen := s.Addons.Platform.Type
	return chosen == Butler || chosen == "" && s.platformObstacle() == ""
}

// platformObstacle says why the platform cannot work on what Furrow installs, or is empty.
func (s Spec) platformObstacle() string {
	nodes, room := s.StorageNodes(), 0
	for _, node := range nodes {
		if len(node.Volumes) == 0 {
			room += (node.DiskGB - 3) * 7 / 10 / stewardVolumeGB // Talos takes 3 GiB, and Longhorn keeps 30% free
		}
		for _, volume := range node.Volumes {
			room += (volume.SizeGB - 1) / stewardVolumeGB
		}
	}
	switch {
	case len(nodes) == 0:
		return "Steward's etcd needs persistent volumes, and Longhorn is off"
	case room < stewardVolumes*min(3, len(nodes)):
		return fmt.Sprintf("Steward's etcd needs %d GiB of Longhorn's disks on each of %d nodes, and they are smaller",
			stewardVolumes*stewardVolumeGB, min(3, len(nodes)))
	case !butlerNetworkName(s.ProviderConfig.Harvester.NetworkName):
		return "Butler takes no network with a dot in its name"
	}
	return ""
}

func butlerNetworkName(name string) bool { return !strings.Contains(name, ".") }

// CAPIVersion is the release of Cluster API that the file asks for, or empty unless it is one that the providers
// work with: v1.11 or later.
func (p PlatformAddons) CAPIVersion() string {
	if match := regexp.MustCompile(`^v?(1\.(?:1[1-9]|[2-9]\d)\.\d+.*)`).FindStringSubmatch(p.CAPI.Version); match != nil {
		return "v" + match[1]
	}
	return ""
}

// ChartVersion is the console's chart version, or empty when the file names none, or a tag such as latest.
func (c Console) ChartVersion() string {
	return strings.TrimPrefix(regexp.MustCompile("^"+exactVersion+"$").FindString(c.Version), "v")
}

// checkPlatform checks everything that is installed on top of the cluster, and notes the keys that have no effect.
func (r *reader) checkPlatform(s Spec) {
	r.checkGitOps(s.Addons.GitOps)
	r.checkUserAddons(s.Addons.PlatformAddons)
	r.checkExposure(s.ControlPlaneExposure)
	r.checkNetworkPool(s.NetworkPool, s.Network)
	if len(r.problems) > 0 {
		return // the notes would rest on a part of the file
	}
	switch chosen, obstacle := s.Addons.Platform.Type, s.platformObstacle(); {
	case chosen == "" && obstacle != "":
		r.note("addons.platform", "not installed: %s; the cluster is built without Butler's platform. Set addons.platform.type to none to say so", obstacle)
	case chosen == Butler && !butlerNetworkName(s.ProviderConfig.Harvester.NetworkName):
		r.fail("addons.platform.type", "cannot work: Butler takes no network with a dot in its name; use another network, or set it to none")
	case chosen == Butler && obstacle != "":
		r.note("addons.platform.type", "%s; Steward waits until a default StorageClass has room", obstacle)
	}
	if s.HasPlatform() {
		r.noteComponents(s)
		r.noteTenancy(s)
	} else {
		r.noteWithoutPlatform(s)
	}
}

func isSet[T any](v T) bool { return !reflect.ValueOf(v).IsZero() }

// remark is a note that is made when its condition holds.
type remark struct {
	holds      bool
	path, text string
}

func (r *reader) remark(remarks ...remark) {
	for _, m := range remarks {
		if m.holds {
			r.note(m.path, "%s", m.text)
		}
	}
}

func (r *reader) noteWithoutPlatform(s Spec) {
	const text = "not installed: it is a part of Butler's platform, which this cluster is built without; see addons.platform.type"
	a := s.Addons
	r.remark(
		remark{isSet(a.CAPI) && a.CAPI.Wanted(), "addons.capi", text},
		remark{isSet(a.ButlerController) && a.ButlerController.Wanted(), "addons.butlerController", text},
		remark{isSet(a.Console) && a.Console.Wanted(), "addons.console", text},
		remark{isSet(s.ControlPlaneExposure), "controlPlaneExposure", text},
		remark{isSet(s.MultiTenancyMode), "multiTenancyMode", text},
		remark{isSet(s.NetworkPool), "networkPool", text},
		remark{isSet(s.ProviderNetwork), "providerNetwork", text})
}

func (r *reader) noteComponents(s Spec) {
	a, ingress := s.Addons, s.Addons.Console.Ingress
	traefik := a.LoadBalancer.Type != None && !s.Network.LoadBalancerPool.IsZero()
	r.remark(
		remark{
			!a.CAPI.Wanted() && a.ButlerController.Wanted(), "addons.capi.enabled",
			"also leaves out the Butler controller, which needs Cluster API; no tenant cluster can be made",
		},
		remark{
			a.CAPI.Version != "" && a.CAPIVersion() == "", "addons.capi.version",
			"has no effect: the KubeVirt provider needs Cluster API v1.11 or later, so Furrow's own choice is installed; remove it",
		},
		remark{
			a.Console.Version != "" && a.Console.ChartVersion() == "", "addons.console.version",
			"is not a chart's version, such as 0.14.2, so Furrow's own choice is installed",
		},
		remark{
			!ingress.Enabled && isSet(ingress), "addons.console.ingress",
			"has no effect until addons.console.ingress.enabled is true",
		},
		remark{
			ingress.Enabled && !ingress.TLS && ingress.TLSSecretName != "", "addons.console.ingress.tlsSecretName",
			"has no effect until addons.console.ingress.tls is true",
		},
		remark{
			ingress.Enabled && a.Console.Wanted() && !traefik, "addons.console.ingress",
			"is served by nothing until you install an ingress controller: Traefik comes only with MetalLB and network.loadBalancerPool",
		})
}

func (r *reader) noteTenancy(s Spec) {
	pool := s.NetworkPool
	r.remark(
		remark{isSet(pool) && !pool.CIDR.IsValid(), "networkPool", "has no effect without networkPool.cidr; set it"},
		remark{
			pool.CIDR.IsValid() && isSet(pool.TenantAllocation.Defaults) && !pool.TenantAllocation.Start.IsValid(),
			"networkPool.tenantAllocation.defaults", "has no effect without start and end; set them",
		},
		remark{
			s.ControlPlaneExposure.Mode == "Gateway" && s.Addons.CNI.Type == None, "controlPlaneExposure.mode",
			"needs a Gateway API controller of your own, since Cilium is not installed",
		})
}

func (r *reader) checkGitOps(g GitOps) {
	const path = "addons.gitOps"
	if !r.sound(path+".type", path+".url", path+".sshKeyFile", path+".knownHostsFile", path+".passwordFile") {
		return
	}
	ssh, more := strings.HasPrefix(g.URL, "ssh://"), g != GitOps{Type: g.Type}
	switch {
	case g.Type == None || !more:
		r.remark(remark{more, path, "has no effect while its type is none"})
	case g.Type == "":
		r.fail(path+".type", "is missing; set it to flux")
	case g.URL == "":
		r.fail(path+".url", "is missing, and the other keys describe it; set it to the Git repository")
	case ssh && (g.SSHKeyFile.IsZero() || g.KnownHostsFile.IsZero()):
		r.fail(path+".url", "is reached over SSH; set sshKeyFile and knownHostsFile")
	case ssh && (g.Username != "" || !g.PasswordFile.IsZero() || !g.CAFile.IsZero()):
		r.fail(path+".url", "is reached over SSH; remove username, passwordFile and caFile")
	case !ssh && (!g.SSHKeyFile.IsZero() || !g.KnownHostsFile.IsZero()):
		r.fail(path+".url", "is not reached over SSH; write ssh://git@host/path, or remove sshKeyFile and knownHostsFile")
	case g.Username != "" && g.PasswordFile.IsZero():
		r.fail(path+".passwordFile", "is missing, and username needs it; name a file with the password or token")
	}
}

func (r *reader) checkExposure(e Exposure) {
	const hostname, gateway = "controlPlaneExposure.hostname", "controlPlaneExposure.gatewayRef"
	if (e.Mode == "Ingress" || e.Mode == "Gateway") && e.Hostname == "" && r.sound(hostname) {
		r.fail(hostname, "is missing, and mode %s needs it; set it to the tenants' domain, such as *.k8s.example.com", e.Mode)
	}
	if e.Mode == "Gateway" && e.GatewayRef == "" && r.sound(gateway) {
		r.fail(gateway, "is missing, and mode Gateway needs it; set it to the Gateway's namespace/name")
	}
}

func (r *reader) checkNetworkPool(pool NetworkPool, n Network) {
	for i, reserved := range pool.Reserved {
		inside := pool.CIDR.Contains(reserved.CIDR.Addr()) && reserved.CIDR.Bits() >= pool.CIDR.Bits()
		if pool.CIDR.IsValid() && reserved.CIDR.IsValid() && !inside {
			r.fail(fmt.Sprintf("networkPool.reserved[%d].cidr", i), "%s is not inside networkPool.cidr (%s); correct or remove it", reserved.CIDR, pool.CIDR)
		}
	}
	const path = "networkPool.tenantAllocation"
	tenants := Range{Start: pool.TenantAllocation.Start, End: pool.TenantAllocation.End}
	if tenants == (Range{}) || !r.checkRange(path, tenants) {
		return
	}
	if pool.CIDR.IsValid() && (!pool.CIDR.Contains(tenants.Start) || !pool.CIDR.Contains(tenants.End)) {
		r.fail(path, "%s is not inside networkPool.cidr (%s); narrow it", tenants, pool.CIDR)
	}
	// Reserved networks may keep these from tenants, so an overlap alone is not an error.
	if tenants.Contains(n.VIP) || tenants.Contains(n.LoadBalancerPool.Start) || n.LoadBalancerPool.Contains(tenants.Start) {
		r.note(path, "%s overlaps this cluster's VIP or load balancer pool; move it, or cover them in networkPool.reserved", tenants)
	}
}
