//go:build linux

package site

import (
	"fmt"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/vishvananda/netlink"

	"github.com/furrow-dev/furrow/e2e/internal/sandbox"
)

// DHCPAgent is a second DHCP server on the VLAN, which answers only the MACs that it has a lease for.
type DHCPAgent struct {
	Server netip.Prefix
	Router string
	DNS    []string
	Leases map[string]string
}

// agentHost is where a DHCPAgent runs. It is plugged in when the first one starts.
type agentHost struct {
	host    *sandbox.Namespaces
	running *exec.Cmd
}

// ServeDHCP takes the place of the last agent. One without a Server is none. Calls must not overlap.
func (s *Site) ServeDHCP(agent DHCPAgent) (err error) {
	a := &s.agent
	if a.running != nil {
		_ = a.running.Process.Kill() // it may have ended
		_ = a.running.Wait()
		a.running = nil
	}
	if !agent.Server.IsValid() {
		return nil
	}
	if a.host == nil {
		if a.host, err = s.addVLANHost("dhcp-agent", "", ""); err != nil {
			return err
		}
	}
	output, err := os.OpenFile(filepath.Join(s.config.LogDir, "dhcp-agent.log"), os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		return fmt.Errorf("start the DHCP agent: %w", err)
	}
	defer output.Close()
	cmd := exec.Command(s.config.Programs.Paths["dnsmasq"], agent.arguments()...)
	cmd.Stdout, cmd.Stderr = output, output
	err = a.host.Do(func() error {
		if err := holdOnly(agent.Server); err != nil {
			return err
		}
		return cmd.Start()
	})
	if err != nil {
		return fmt.Errorf("start the DHCP agent: %w", err)
	}
	a.running = cmd
	return nil
}

func holdOnly(address netip.Prefix) error {
	if err := holdAddresses(nil); err != nil {
		return err
	}
	link, err := netlink.LinkByName(hostLink)
	if err != nil {
		return err
	}
	return netlink.AddrAdd(link, &netlink.Addr{IPNet: &net.IPNet{IP: address.Addr().AsSlice(), Mask: net.CIDRMask(address.Bits(), 32)}})
}

func (a DHCPAgent) arguments() []string {
	// An option without a value is not sent, where dnsmasq would name itself.
	option := func(name string, values ...string) string {
		return strings.TrimSuffix("--dhcp-option=option:"+name+","+strings.Join(values, ","), ",")
	}
	args := append(commonArguments(), "--port=0", "--leasefile-ro", "--dhcp-ignore=tag:!known",
		fmt.Sprintf("--dhcp-range=%s,static,2m", a.Server.Masked().Addr()), option("router", a.Router), option("dns-server", a.DNS...))
	for mac, address := range a.Leases {
		args = append(args, "--dhcp-host="+mac+","+address)
	}
	return args
}
