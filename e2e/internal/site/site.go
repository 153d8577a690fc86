//go:build linux

// Package site builds the network around Harvester. The calling process's own network namespace becomes
// the router and the VLAN's switch; it has no route out.
package site

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/furrow-dev/furrow/e2e/internal/events"
	"github.com/furrow-dev/furrow/e2e/internal/programs"
	"github.com/furrow-dev/furrow/e2e/internal/sandbox"
)

// The site's address plan.
const (
	VLAN               = "10.40.0.0/24"
	GatewayAddress     = "10.40.0.1"
	SpareAddress       = "10.40.0.10"
	WorkstationAddress = "192.168.77.10"
	HarvesterAddress   = "10.30.0.10"
	ServicesAddress    = "198.51.100.10"
	ProxyAddress       = "10.50.0.10"
	ProxyName          = "proxy.site.test"

	bridgeName  = "vlan40"
	strangerMAC = "3c:ec:ef:40:00:99"
)

// Config is what a site is built from.
type Config struct {
	// Dir is for the site's own files, and LogDir for the output of its programs.
	Dir, LogDir string
	Programs    programs.Set
	// ServiceNames are the DNS names of the services host, besides the time server's.
	ServiceNames []string
	Log          *events.Log
}

// Site is a running network.
type Site struct {
	// The hosts, each with one link, eth0.
	Workstation, Spare, Harvester, Services *sandbox.Namespaces

	config   Config
	bridge   netlink.Link
	stranger *sandbox.Namespaces
	proxy    *sandbox.Namespaces
	dhcp     *dnsmasq
	agent    agentHost
}

// Build makes the site. It must be called in new network and mount namespaces.
func Build(ctx context.Context, config Config) (*Site, error) {
	s := &Site{config: config}
	if err := errors.Join(s.bindResolver(), s.buildRouter()); err != nil {
		return nil, err
	}
	var errs [6]error
	s.Workstation, errs[0] = s.addRoutedHost("workstation", WorkstationAddress)
	s.Harvester, errs[1] = s.addRoutedHost("harvester", HarvesterAddress)
	s.Services, errs[2] = s.addRoutedHost("services", ServicesAddress)
	s.Spare, errs[3] = s.addVLANHost("spare", "", SpareAddress)
	s.stranger, errs[4] = s.addVLANHost("stranger", strangerMAC, "")
	s.proxy, errs[5] = s.addRoutedHost("proxy", ProxyAddress)
	if err := errors.Join(errs[:]...); err != nil {
		return nil, err
	}
	if err := errors.Join(s.serveTime(s.Services, ServicesAddress), s.serveTime(s.proxy, ProxyAddress), s.serveProxy()); err != nil {
		return nil, err
	}
	var err error
	s.dhcp, err = startDnsmasq(ctx, config)
	return s, err
}

// bindResolver makes every host that is created afterwards ask the site's DNS, and nothing else.
func (s *Site) bindResolver() error {
	for name, content := range map[string]string{
		"resolv.conf":   "nameserver " + GatewayAddress + "\n",
		"hosts":         "127.0.0.1 localhost workstation spare\n::1 localhost\n",
		"nsswitch.conf": "passwd: files\ngroup: files\nhosts: files dns\n",
	} {
		path := filepath.Join(s.config.Dir, name)
		if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
			return fmt.Errorf("write the site's %s: %w", name, err)
		}
		if err := unix.Mount(path, "/etc/"+name, "", unix.MS_BIND, ""); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("bind /etc/%s: %w", name, err)
		}
	}
	return nil
}

func (s *Site) buildRouter() error {
	for name, value := range map[string]string{
		"ipv4/ip_forward":                "1",
		"ipv4/icmp_ratemask":             "0", // or a burst of refusals turns into timeouts
		"ipv6/conf/default/disable_ipv6": "1",
		"bridge/bridge-nf-call-iptables": "0", // switched frames are not the router's business
	} {
		if err := os.WriteFile("/proc/sys/net/"+name, []byte(value), 0); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("configure the router: %w", err)
		}
	}
	// Without an address of its own, a bridge takes that of whichever port has the lowest.
	mac := net.HardwareAddr{0x3c, 0xec, 0xef, 0x40, 0x00, 0x01}
	s.bridge = &netlink.Bridge{LinkAttrs: netlink.LinkAttrs{Name: bridgeName, HardwareAddr: mac, TxQLen: -1}}
	if err := netlink.LinkAdd(s.bridge); err != nil {
		return fmt.Errorf("make the VLAN's bridge: %w", err)
	}
	return errors.Join(raise("lo", ""), raise(bridgeName, GatewayAddress))
}
