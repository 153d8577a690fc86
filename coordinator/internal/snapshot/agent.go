package snapshot

import (
	"net/netip"
	"slices"
	"time"
)

// Agent is the stream to one node's agent. After a disconnect Report keeps the last one received.
type Agent struct {
	// Connected is true from a stream's first report until the stream ends or its heartbeats stop.
	Connected bool `json:"connected"`
	// Since is when Connected took its value.
	Since time.Time `json:"since,omitzero"`
	// ReportedAt is when the last report or heartbeat arrived, on the coordinator's clock.
	ReportedAt time.Time `json:"reportedAt,omitzero"`
	Error      string    `json:"error,omitempty"`
	// CertificateExpiry is that of the certificate which the agent presented.
	CertificateExpiry time.Time `json:"certificateExpiry,omitzero"`
	// TalosReaderExpiry is that of the certificate with which the agent reads the Talos API.
	TalosReaderExpiry time.Time `json:"talosReaderExpiry,omitzero"`
	// RenewalError says why a certificate that is due could not be renewed.
	RenewalError string `json:"renewalError,omitempty"`
	Report       Report `json:"report,omitzero"`
}

// Report is what an agent knows of its node. Its times are on the coordinator's clock.
type Report struct {
	Version string `json:"version,omitempty"`
	System
	// TalosError says why the agent cannot read the local Talos API. Stage, services and volumes are
	// then unknown.
	TalosError string  `json:"talosError,omitempty"`
	Routes     []Route `json:"routes,omitempty"`
	// ARP has an entry for each address that the agent was asked to probe, once a full probe of it is over.
	ARP []ARPProbe `json:"arp,omitempty"`
	// GossipError says why the agent cannot gossip. Peers is then empty.
	GossipError string `json:"gossipError,omitempty"`
	// Peers is this agent's own view of the others. A new peer is left out until it has been heard,
	// or sought for ten seconds.
	Peers []Peer  `json:"peers,omitempty"`
	DNS   []Probe `json:"dns,omitempty"`
	NTP   []Probe `json:"ntp,omitempty"`
}

// Route is an entry of the main routing table.
type Route struct {
	Destination netip.Prefix `json:"destination"`
	Gateway     netip.Addr   `json:"gateway,omitzero"`
	Link        string       `json:"link"`
}

// ARPProbe is who answers ARP for an address. A node never hears its own answer.
type ARPProbe struct {
	Address netip.Addr `json:"address"`
	// MACs answered the latest probe. Empty, with no Error, means that nobody did.
	MACs  []string `json:"macs,omitempty"`
	Error string   `json:"error,omitempty"`
	// ListeningSince is when the agent began to watch for gratuitous ARP for the address.
	ListeningSince time.Time `json:"listeningSince,omitzero"`
	// AnnouncedBy sent the last gratuitous ARP that the agent heard, at AnnouncedAt.
	AnnouncedBy string    `json:"announcedBy,omitempty"`
	AnnouncedAt time.Time `json:"announcedAt,omitzero"`
}

// Peer is another agent, as gossip shows it.
type Peer struct {
	Name  string `json:"name"`
	Alive bool   `json:"alive"`
	// Claims are the probed addresses that the peer has on a link.
	Claims []netip.Addr `json:"claims,omitempty"`
	// PathMTU is the largest packet that reaches the peer, or 0 while unmeasured.
	PathMTU int `json:"pathMTU,omitempty"`
}

// Probe is the result of asking a DNS or NTP server.
type Probe struct {
	Server string `json:"server"`
	Error  string `json:"error,omitempty"`
}

// Probed returns the ARP probe of the address.
func (r Report) Probed(address netip.Addr) (ARPProbe, bool) {
	i := slices.IndexFunc(r.ARP, func(p ARPProbe) bool { return p.Address == address })
	if i < 0 {
		return ARPProbe{}, false
	}
	return r.ARP[i], true
}
