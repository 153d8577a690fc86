package spec

import (
	"bytes"
	"crypto/tls"
	"fmt"
	"net/netip"
	"slices"
	"strings"
)

const (
	addressingKey = "network.addressing"
	gatewayKey    = "network.gateway"
)

// NoProxy lists what is reached without the proxy. It names every private network rather than the machines that
// serve Furrow's images: those move, and a node takes a new list only by rebooting.
func (s Spec) NoProxy() []string {
	direct := []string{"localhost", "127.0.0.1", ".svc", ".cluster.local"}
	var networks []netip.Prefix
	for _, private := range []string{"10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "100.64.0.0/10"} {
		networks = append(networks, netip.MustParsePrefix(private))
	}
	own := []netip.Prefix{s.Network.PodCIDR, s.Network.ServiceCIDR, s.staticSubnet(),
		netip.PrefixFrom(s.Network.VIP, 32), netip.PrefixFrom(s.Images.AdvertiseAddress, 32)}
	for _, p := range own {
		covered := slices.ContainsFunc(networks, func(n netip.Prefix) bool { return n.Contains(p.Addr()) && n.Bits() <= p.Bits() })
		if p.IsValid() && !covered {
			networks = append(networks, p)
		}
	}
	for _, n := range networks {
		direct = append(direct, n.String())
	}
	return append(direct, s.Network.Proxy.NoProxy...)
}

// staticSubnet is the network of the first static address, if there is one.
func (s Spec) staticSubnet() netip.Prefix {
	if addresses := s.Cluster.ControlPlane.Addresses; len(addresses) > 0 {
		return addresses[0].Masked()
	}
	return netip.Prefix{}
}

func (r *reader) resolveSite(s *Spec) {
	n := &s.Network
	if n.Addressing == Static {
		r.checkStatic(*s)
	} else if r.sound(addressingKey) {
		r.refuseStatic(*s)
	}
	r.checkMACs(&s.Cluster)
	if n.VIPMode == TalosVIP && !n.VIP.IsValid() && r.sound(vipKey) {
		r.fail("network.vipMode", "talos needs a VIP to hold; set network.vip")
	}
	if n.Proxy.IsZero() && len(n.Proxy.NoProxy) > 0 {
		r.note("network.proxy.noProxy", "has no effect: no proxy is set; set network.proxy.http, or remove it")
		n.Proxy = Proxy{}
	}
	r.checkMirrors(s.Registries.Mirrors)
	for i := range s.Registries.Hosts {
		r.checkRegistryHost(s.Registries.Hosts, i)
	}
	for i, h := range s.Registries.Hosts {
		plain := func(endpoint string) bool { return strings.HasPrefix(endpoint+"/", "http://"+h.Host+"/") }
		hasTLS := !h.CAFile.IsZero() || !h.CertFile.IsZero() || h.InsecureSkipVerify
		if hasTLS && slices.ContainsFunc(s.Registries.Mirrors, func(m Mirror) bool { return slices.ContainsFunc(m.Endpoints, plain) }) {
			r.fail(fmt.Sprintf("registries.hosts[%d]", i), "has TLS settings for a mirror that is reached by http://, which Talos refuses; remove them, or use https://")
		}
	}
}

// refuseStatic does not let a node take a lease when the file seems to give it an address.
func (r *reader) refuseStatic(s Spec) {
	const message = "needs static addressing; set network.addressing to static, or remove it"
	for _, p := range s.Cluster.pools() {
		if len(p.Addresses) > 0 {
			r.fail(p.path+".addresses", message)
		}
	}
	if s.Network.Gateway.IsValid() {
		r.fail(gatewayKey, message)
	}
}

func (r *reader) checkStatic(s Spec) {
	n, subnet := s.Network, s.staticSubnet()
	taken := map[netip.Addr]string{n.VIP: vipKey, n.Gateway: gatewayKey}
	for _, p := range s.Cluster.pools() {
		r.checkEnough(p, "addresses", len(p.Addresses))
		for i, a := range p.Addresses {
			path := fmt.Sprintf("%s.addresses[%d]", p.path, i)
			switch other, clash := taken[a.Addr()]; {
			case !a.IsValid():
			case clash:
				r.fail(path, "%s is also %s; give each its own address", a.Addr(), other)
			case n.LoadBalancerPool.Contains(a.Addr()):
				r.fail(path, "%s is inside the load balancer pool %s, so a Service could take it; move it out of the pool", a.Addr(), n.LoadBalancerPool)
			case subnet.IsValid() && a.Masked() != subnet:
				r.fail(path, "%s is not in %s, the first control plane's network; all nodes must be in one", a, subnet)
			}
			taken[a.Addr()] = path
		}
	}
	if subnet.IsValid() {
		r.checkSubnet(n, subnet)
	}
	if !n.Gateway.IsValid() && r.sound(gatewayKey) {
		r.note(gatewayKey, "is unset, so the nodes reach only their own network; set it unless Harvester, the images and this machine are all there")
	}
	if len(n.DNSServers) == 0 {
		r.note("network.dnsServers", "is unset and there is no DHCP, so the nodes ask 1.1.1.1 and 8.8.8.8; set it to the site's servers")
	}
}

func (r *reader) checkSubnet(n Network, subnet netip.Prefix) {
	outside := func(a netip.Addr) bool { return a.IsValid() && !subnet.Contains(a) }
	if outside(n.Gateway) {
		r.fail(gatewayKey, "%s is not in %s, the nodes' network; write the router's address there", n.Gateway, subnet)
	}
	if outside(n.VIP) {
		r.fail(vipKey, "%s is not in %s, the nodes' network; write a free address there", n.VIP, subnet)
	} else if n.VIP.IsValid() && n.VIP == n.Gateway {
		r.fail(vipKey, "%s is also %s; write a free address", n.VIP, gatewayKey)
	}
	if pool := n.LoadBalancerPool; outside(pool.Start) || outside(pool.End) {
		r.fail(poolKey, "%s is not in %s, the nodes' network; write free addresses there", pool, subnet)
	} else if pool.Contains(n.Gateway) {
		r.fail(poolKey, "%s holds the gateway, %s; leave it out", pool, n.Gateway)
	}
	if subnet.Overlaps(n.PodCIDR) {
		r.fail(podsKey, "%s overlaps %s, the nodes' network; choose one that is apart from it", n.PodCIDR, subnet)
	}
	if subnet.Overlaps(n.ServiceCIDR) {
		r.fail(servicesKey, "%s overlaps %s, the nodes' network; choose one that is apart from it", n.ServiceCIDR, subnet)
	}
}

func (r *reader) checkEnough(p namedPool, list string, have int) {
	if path := p.path + "." + list; have < p.Replicas && r.sound(path) {
		r.fail(path, "lists %d, and replicas is %d; give each machine one", have, p.Replicas)
	}
}

func (r *reader) checkMACs(c *Cluster) {
	taken := map[string]string{}
	for _, p := range c.pools() {
		if len(p.MACs) > 0 {
			r.checkEnough(p, "macs", len(p.MACs))
		}
		for i, mac := range p.MACs {
			path := fmt.Sprintf("%s.macs[%d]", p.path, i)
			if other, clash := taken[mac]; clash && mac != "" {
				r.fail(path, "%s is also %s; give each machine its own", mac, other)
			}
			taken[mac] = path
		}
	}
}

func (r *reader) checkMirrors(mirrors []Mirror) {
	for i, m := range mirrors {
		path := fmt.Sprintf("registries.mirrors[%d]", i)
		if first := slices.IndexFunc(mirrors, func(o Mirror) bool { return o.Registry == m.Registry }); first < i && m.Registry != "" {
			r.fail(path+".registry", "%s is also in registries.mirrors[%d]; list all its endpoints in one item", m.Registry, first)
		}
		if len(m.Endpoints) == 0 && r.sound(path+".endpoints") {
			r.fail(path+".endpoints", "is empty; list the mirror's URL")
		}
		for j, endpoint := range m.Endpoints {
			if strings.Contains(endpoint+"/", "/v2/") && !m.OverridePath {
				r.note(fmt.Sprintf("%s.endpoints[%d]", path, j), "has /v2 in its path, and nodes may add another; set overridePath to true")
			}
		}
	}
}

func (r *reader) checkRegistryHost(hosts []RegistryHost, i int) {
	h, path := hosts[i], fmt.Sprintf("registries.hosts[%d]", i)
	if first := slices.IndexFunc(hosts, func(o RegistryHost) bool { return o.Host == h.Host }); first < i && h.Host != "" {
		r.fail(path+".host", "%s is also in registries.hosts[%d]; put its settings in one item", h.Host, first)
	}
	together := func(a string, hasA bool, b string, hasB bool) {
		if hasB {
			a, b = b, a
		}
		if hasA != hasB && r.sound(path+"."+b) {
			r.fail(path+"."+b, "is missing, and %s needs it; set both or neither", a)
		}
	}
	together("certFile", !h.CertFile.IsZero(), "keyFile", !h.KeyFile.IsZero())
	together("username", h.Username != "", "passwordFile", !h.PasswordFile.IsZero())
	if cert, key := r.contents[h.CertFile.SHA256], r.contents[h.KeyFile.SHA256]; cert != nil && key != nil {
		if _, err := tls.X509KeyPair(cert, key); err != nil {
			r.fail(path+".keyFile", "is not the key of certFile; name the PEM file of that key, with no passphrase")
		}
	}
	if password := r.contents[h.PasswordFile.SHA256]; bytes.ContainsAny(bytes.TrimRight(password, "\r\n"), "\n\x00") {
		r.fail(path+".passwordFile", "holds more than one line of text; keep only the password in it")
	}
}
