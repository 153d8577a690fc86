//go:build linux

package site

import (
	"fmt"
	"net"
	"os/exec"
	"strconv"
	"strings"

	"github.com/furrow-dev/furrow/e2e/internal/faults"
)

// blackHoleMTU is the largest IP packet that passes under the mtu-black-hole fault.
const blackHoleMTU = 1400

// Apply puts the network in the condition that set describes, and returns once it is.
func (s *Site) Apply(set faults.Set) error {
	var taken []net.IP
	for _, target := range set.Targets(faults.AddressTaken) {
		address := net.ParseIP(target).To4()
		if address == nil {
			return fmt.Errorf("%s needs an IPv4 address, such as %[1]s=10.40.0.230", faults.AddressTaken)
		}
		taken = append(taken, address)
	}
	rules, err := ruleset(set)
	if err != nil {
		return err
	}
	fixed, err := reservations(set)
	if err != nil {
		return err
	}
	if err := s.dhcp.move(set.Targets(faults.NewLease), fixed); err != nil {
		return err
	}
	if err := s.stranger.Do(func() error { return holdAddresses(taken) }); err != nil {
		return fmt.Errorf("give the stranger its addresses: %w", err)
	}
	nft := exec.Command(s.config.Programs.Paths["nft"], "-f", "-")
	nft.Stdin = strings.NewReader(rules)
	if output, err := nft.CombinedOutput(); err != nil {
		return fmt.Errorf("load the site's filters: %w: %s", err, output)
	}
	return nil
}

// reservations are lines of dnsmasq's hosts file.
func reservations(set faults.Set) (string, error) {
	var lines strings.Builder
	for _, target := range set.Targets(faults.DHCPReservation) {
		mac, address, _ := strings.Cut(target, "@")
		if _, err := net.ParseMAC(mac); err != nil || net.ParseIP(address).To4() == nil {
			return "", fmt.Errorf("%s needs a MAC and an address, such as %[1]s=02:00:00:00:00:01@10.40.0.21", faults.DHCPReservation)
		}
		fmt.Fprintf(&lines, "%s,%s\n", mac, address)
	}
	return lines.String(), nil
}

// filters are nftables rules, by where they act.
type filters struct {
	received, routed, translated []string
	// fromPort sees every frame that enters the switch, toPort every frame that leaves it, and
	// switched those that go from one port to another.
	fromPort, toPort, switched []string
}

func ruleset(set faults.Set) (string, error) {
	var f filters
	for _, fault := range set {
		f.addRouterRules(fault)
		if err := f.addSwitchRules(fault); err != nil {
			return "", err
		}
	}
	// The kernel's own "no route" answers are rate-limited; these are not.
	const noWayOut = "ip daddr != { " + VLAN + ", " + WorkstationAddress + "/24, " + HarvesterAddress + "/24, " +
		ProxyAddress + "/24, " + ServicesAddress + "/24, 127.0.0.0/8, 224.0.0.0/3 } reject with icmp type net-unreachable"
	return "flush ruleset\ntable ip router {\n" +
		chain("filter", "prerouting", []string{noWayOut}) + chain("filter", "input", f.received) + chain("filter", "forward", f.routed) +
		chain("nat", "postrouting", f.translated) + "}\ntable bridge switch {\n" +
		chain("filter", "prerouting", f.fromPort) + chain("filter", "forward", f.switched) +
		chain("filter", "postrouting", f.toPort) + "}\n", nil
}

func chain(kind, hook string, rules []string) string {
	if len(rules) == 0 {
		return ""
	}
	return fmt.Sprintf("chain %s {\ntype %s hook %[1]s priority 0\n%[3]s\n}\n", hook, kind, strings.Join(rules, "\n"))
}

func (f *filters) addRouterRules(fault faults.Fault) {
	switch fault.Name {
	case faults.HarvesterBlockedFromVLAN:
		f.routed = append(f.routed, `iifname "`+bridgeName+`" oifname "harvester" drop`)
	case faults.HarvesterPortBlocked:
		f.routed = append(f.routed, `oifname "harvester" tcp dport 443 drop`)
	case faults.HarvesterAway:
		f.routed = append(f.routed, `oifname "harvester" meta l4proto tcp reject with tcp reset`)
	case faults.WorkstationBehindNAT:
		f.routed = append(f.routed, `oifname "workstation" ct direction original drop`, `oifname "workstation" ct state invalid drop`)
		f.translated = append(f.translated, `iifname "workstation" masquerade`)
	case faults.WorkstationAway:
		f.routed = append(f.routed, `iifname "workstation" drop`, `oifname "workstation" drop`)
	case faults.InternetBlockedFromVLAN:
		f.routed = append(f.routed, `iifname "`+bridgeName+`" ip saddr != `+SpareAddress+` oifname "services" tcp dport 443 drop`)
	case faults.InternetBlockedFromWorkstation:
		f.routed = append(f.routed, `iifname "workstation" oifname "services" drop`)
	case faults.NoDHCPServer:
		f.received = append(f.received, "udp dport 67 drop")
	}
}

func (f *filters) addSwitchRules(fault faults.Fault) error {
	vm := fault.Target
	from := func(match string) { f.fromPort = append(f.fromPort, "iifname "+ports(vm)+" "+match+" drop") }
	to := func(match string) { f.toPort = append(f.toPort, "oifname "+ports(vm)+" "+match+" drop") }
	between := func(match string) {
		f.switched = append(f.switched, "iifname "+ports(vm)+" "+match+" drop", "oifname "+ports(vm)+" "+match+" drop")
	}
	switch fault.Name {
	case faults.NoDHCP:
		from("udp dport 67")
	case faults.DNSDead:
		from("ip daddr " + GatewayAddress + " meta l4proto { tcp, udp } th dport 53")
	case faults.NTPDead:
		from("udp dport 123")
	case faults.Unplugged:
		from("")
		to("")
	case faults.CutFromWorkstation:
		from("ip daddr " + WorkstationAddress)
		to("ip saddr " + WorkstationAddress)
	case faults.CutFromPeers:
		between("")
	case faults.EtcdPeerPortBlocked:
		between("tcp dport 2380")
	case faults.MTUBlackHole:
		between(fmt.Sprintf("ip length > %d", blackHoleMTU))
	case faults.GratuitousARPFiltered:
		if match := "arp saddr ip . arp daddr ip { " + selfAnnouncements() + " }"; vm == "" {
			f.fromPort = append(f.fromPort, match+" drop") // the gateway misses it too
		} else {
			to(match)
		}
	case faults.PortBlocked:
		var port string
		port, vm, _ = strings.Cut(fault.Target, "@")
		if number, err := strconv.ParseUint(port, 10, 16); err != nil || number == 0 {
			return fmt.Errorf("%s needs a port, such as %[1]s=50000 or %[1]s=50000@demo-cp-0", fault.Name)
		}
		to("meta l4proto { tcp, udp } th dport " + port)
	}
	return nil
}

// ports matches the switch port of one VM, or of all when vm is empty.
func ports(vm string) string {
	if vm == "" {
		return `"vm*"`
	}
	return `"` + portPrefix(vm) + `*"`
}

// selfAnnouncements lists each VLAN address paired with itself, since nftables cannot compare two fields.
func selfAnnouncements() string {
	var pairs []string
	for host := 1; host < 255; host++ {
		pairs = append(pairs, vlanAddress(host)+" . "+vlanAddress(host))
	}
	return strings.Join(pairs, ", ")
}
