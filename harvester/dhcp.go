package harvester

import (
	"context"
	"net/netip"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// DHCPAddon is the name of the addon, in harvester-system, that runs Harvester's managed DHCP.
const DHCPAddon = "harvester-vm-dhcp-controller"

// ManagedDHCP is the state of Harvester's own DHCP service on a network. A VM needs nothing for it
// but a MAC in its definition: the addon then allocates its address.
type ManagedDHCP struct {
	// Known is true when it was asked about, and the credentials could tell.
	Known bool `json:"known"`
	// AddonOff is true when the addon is known to be disabled, or was never installed.
	AddonOff bool `json:"addonOff,omitempty"`
	// Pool is the namespace/name of the network's IPPool, or empty when it has none.
	Pool   string `json:"pool,omitempty"`
	Paused bool   `json:"paused,omitempty"`
	// Ready is true while the pool's DHCP server runs.
	Ready bool `json:"ready,omitempty"`
	// Start and End bound the addresses that are leased, but for Excluded.
	Start    netip.Addr   `json:"start,omitzero"`
	End      netip.Addr   `json:"end,omitzero"`
	Excluded []netip.Addr `json:"excluded,omitempty"`
	// Server is the DHCP server's own address.
	Server netip.Addr `json:"server,omitzero"`
	// Available counts the free addresses, and Needed the machines that do not exist yet.
	Available int `json:"available"`
	Needed    int `json:"needed"`
}

// Uses reports whether the pool may lease the address, or has it for its server.
func (d ManagedDHCP) Uses(address netip.Addr) bool {
	inRange := d.Start.IsValid() && d.Start.Compare(address) <= 0 && address.Compare(d.End) <= 0
	return address.IsValid() && address == d.Server || inRange && !slices.Contains(d.Excluded, address)
}

// poolObject is an IPPool. The addon's webhook has checked its addresses, and filled in those left out.
type poolObject struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		NetworkName string `json:"networkName"`
		Paused      bool   `json:"paused"`
		IPv4        struct {
			Server netip.Addr `json:"serverIP"`
			Router netip.Addr `json:"router"`
			Pool   struct {
				Start   netip.Addr   `json:"start"`
				End     netip.Addr   `json:"end"`
				Exclude []netip.Addr `json:"exclude"`
			} `json:"pool"`
		} `json:"ipv4Config"`
	} `json:"spec"`
	Status struct {
		IPv4 struct {
			Available int `json:"available"`
		} `json:"ipv4"`
		Conditions conditions `json:"conditions"`
	} `json:"status"`
}

type addonObject struct {
	Spec struct {
		Enabled bool `json:"enabled"`
	} `json:"spec"`
}

// checkDHCP needs the right to list pools. That to list addons only sharpens the answer.
func (c *Client) checkDHCP(ctx context.Context, p *Preflight, networks []networkObject, needed int) {
	pools := c.target.beside(kindPool, c.target.Network)
	for i := range networks {
		// The addon labels a network with where its pool is.
		if o := &networks[i]; o.Namespace+"/"+o.Name == p.Network.Name && o.Labels[networkPrefix+"ippool-namespace"] != "" {
			pools.namespace = o.Labels[networkPrefix+"ippool-namespace"]
		}
	}
	found, err := list[poolObject](ctx, c, pools)
	if failure := FailureOf(err); failure != nil && failure.Kind == FailureNotHarvester {
		p.DHCP = ManagedDHCP{Known: true, AddonOff: true, Needed: needed}
		return
	}
	if !p.require(pools, err) {
		return
	}
	p.DHCP = ManagedDHCP{Known: true, Needed: needed}
	if i := slices.IndexFunc(found, func(o poolObject) bool { return o.Spec.NetworkName == p.Network.Name }); i >= 0 {
		p.DHCP.addPool(&found[i])
	}
	addons, err := list[addonObject](ctx, c, query{kind: kindAddon, namespace: "harvester-system", fields: "metadata.name=" + DHCPAddon})
	// Without an Addon object the controller may have been installed from its chart.
	if p.optional("the DHCP addon", err) && len(addons) > 0 {
		p.DHCP.AddonOff = !addons[0].Spec.Enabled
	}
}

func (d *ManagedDHCP) addPool(o *poolObject) {
	config := &o.Spec.IPv4
	d.Pool, d.Paused, d.Available = o.Namespace+"/"+o.Name, o.Spec.Paused, o.Status.IPv4.Available
	d.Ready = o.Status.Conditions.get("CacheReady").isTrue() && o.Status.Conditions.get("AgentReady").isTrue()
	d.Start, d.End, d.Server, d.Excluded = config.Pool.Start, config.Pool.End, config.Server, config.Pool.Exclude
	if config.Router.IsValid() {
		d.Excluded = append(d.Excluded, config.Router)
	}
}
