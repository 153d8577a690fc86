package harvester

import (
	"context"
	"errors"
	"net/netip"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kubevirtv1 "kubevirt.io/api/core/v1"
)

const dhcpAddon = "harvester-vm-dhcp-controller"

// DHCPAgent is what the agent of an IPPool serves on the site's VLAN. The zero value is no agent.
type DHCPAgent struct {
	Server netip.Prefix
	Router string
	DNS    []string
	// Leases holds addresses by MAC. Any other client gets no answer.
	Leases map[string]string
}

type addon struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct{ Enabled bool } `json:"spec"`
}

// ipPool is only ever patched.
type ipPool struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		NetworkName string
		Paused      bool
		IPv4Config  struct {
			CIDR             netip.Prefix
			ServerIP, Router netip.Addr
			DNS              []string
			Pool             struct {
				Start, End netip.Addr
				Exclude    []netip.Addr
			}
		}
	} `json:"spec"`
	Status struct {
		IPv4 struct{ Allocated map[string]string }
	} `json:"status"`
}

// syncDHCP does the work of the managed DHCP addon, while it is enabled.
func (c *controller) syncDHCP(ctx context.Context, w *world) error {
	var agent DHCPAgent
	var errs []error
	if a := find(w.addons, "harvester-system", dhcpAddon); a == nil || !a.Spec.Enabled {
		w.pools = nil
	}
	for _, pool := range w.pools {
		namespace, name := splitReference(pool.Spec.NetworkName, guideNamespace)
		nad := find(w.networks, namespace, name)
		if nad == nil {
			continue
		}
		if nad.Labels[networkPrefix+"ippool-name"] != pool.Name {
			labels := fields{networkPrefix + "ippool-namespace": pool.Namespace, networkPrefix + "ippool-name": pool.Name}
			errs = append(errs, c.api.networks.patch(ctx, nad, "", fields{"metadata": fields{"labels": labels}}))
		}
		leases, free := pool.allocate(macsOn(w.vms, namespace+"/"+name))
		if config := pool.Spec.IPv4Config; !pool.Spec.Paused && nad.isSiteVLAN() {
			agent = DHCPAgent{Server: netip.PrefixFrom(config.ServerIP, config.CIDR.Bits()), DNS: config.DNS, Leases: leases}
			if config.Router.IsValid() {
				agent.Router = config.Router.String()
			}
		}
		errs = append(errs, c.publishPool(ctx, pool, leases, free))
	}
	return errors.Join(append(errs, c.once("dhcp-agent", jsonText(agent), func() error {
		if c.config.ServeDHCP == nil {
			return nil
		}
		return c.config.ServeDHCP(agent)
	}))...)
}

// macsOn lists the MACs that VMs' definitions have on a network, whether or not they run.
func macsOn(vms []*kubevirtv1.VirtualMachine, network string) []string {
	var macs []string
	for _, vm := range vms {
		spec := &vm.Spec.Template.Spec
		for _, nic := range spec.Domain.Devices.Interfaces {
			if nic.MacAddress != "" && multusNetwork(spec, nic.Name) == network {
				macs = append(macs, strings.ToLower(nic.MacAddress))
			}
		}
	}
	return macs
}

// allocate leaves each MAC the address that it has, and gives the others one while any is free.
func (p *ipPool) allocate(macs []string) (leases map[string]string, free int) {
	config := p.Spec.IPv4Config
	leases = map[string]string{}
	var unused []string
	for a := config.Pool.Start; a.IsValid() && a.Compare(config.Pool.End) <= 0; a = a.Next() {
		switch holder := p.Status.IPv4.Allocated[a.String()]; {
		case a == config.ServerIP, a == config.Router, slices.Contains(config.Pool.Exclude, a):
		case slices.Contains(macs, holder):
			leases[holder] = a.String()
		default:
			unused = append(unused, a.String())
		}
	}
	for _, mac := range macs {
		if last := len(unused) - 1; leases[mac] == "" && last >= 0 && !p.Spec.Paused {
			leases[mac], unused = unused[last], unused[:last]
		}
	}
	return leases, len(unused)
}

func (c *controller) publishPool(ctx context.Context, pool *ipPool, leases map[string]string, free int) error {
	allocated := fields{}
	for _, address := range pool.Spec.IPv4Config.Pool.Exclude {
		allocated[address.String()] = "EXCLUDED"
	}
	for mac, address := range leases {
		allocated[address] = mac
	}
	running, stopped := "True", "False"
	if pool.Spec.Paused {
		running, stopped = stopped, running
	}
	status := fields{
		"ipv4": fields{"allocated": allocated, "used": len(leases), "available": free},
		"conditions": []imageCondition{
			{Type: "Registered", Status: running}, {Type: "CacheReady", Status: running},
			{Type: "AgentReady", Status: running}, {Type: "Stopped", Status: stopped},
		},
	}
	return c.once("pool/"+string(pool.UID), jsonText(status), func() error {
		for address := range pool.Status.IPv4.Allocated {
			if allocated[address] == nil {
				allocated[address] = nil
			}
		}
		return c.api.pools.patch(ctx, pool, "status", fields{"status": status})
	})
}
