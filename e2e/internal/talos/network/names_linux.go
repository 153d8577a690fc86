package network

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"math/big"
	"net/netip"
	"os"
	"strings"

	"github.com/siderolabs/talos/pkg/machinery/constants"
	"github.com/siderolabs/talos/pkg/machinery/nethelpers"
	"github.com/siderolabs/talos/pkg/machinery/resources/network"
	"golang.org/x/sys/unix"

	"github.com/furrow-dev/furrow/e2e/internal/talos/system"
)

type names struct {
	Hostname  string
	Address   netip.Addr
	Resolvers []netip.Addr
	Hosts     string
}

func (n *Network) configureNames(ctx context.Context) {
	system.Follow(ctx, n.sys, func() (names, bool) {
		wanted := names{Resolvers: n.resolvers()}
		if addresses := n.sys.Addresses.Get(); len(addresses) > 0 {
			wanted.Address = addresses[0]
		}
		wanted.Hostname = n.hostname(wanted.Address)
		if cfg := n.sys.Config.Get(); cfg != nil {
			for _, host := range cfg.NetworkStaticHostConfig() {
				wanted.Hosts += host.IP() + " " + strings.Join(host.Aliases(), " ") + "\n"
			}
		}
		return wanted, true
	}, func(_ context.Context, wanted names) {
		n.sys.Logs.Report("network.EtcFileController", n.applyNames(wanted))
	})
}

// hostname keeps Talos's order: the config, DHCP, the platform, then a name made from the machine or its address.
func (n *Network) hostname(address netip.Addr) string {
	stable := false
	if cfg := n.sys.Config.Get(); cfg != nil && cfg.NetworkHostnameConfig() != nil {
		if name := cfg.NetworkHostnameConfig().Hostname(); name != "" {
			return name
		}
		stable = cfg.NetworkHostnameConfig().AutoHostname() == nethelpers.AutoHostnameKindStable
	}
	switch leased := n.lease.Get().Hostname; {
	case leased != "":
		return leased
	case n.platform.Hostname != "":
		return n.platform.Hostname
	case stable:
		sum := sha256.Sum256([]byte(n.sys.Machine.UUID))
		digits := new(big.Int).SetBytes(sum[:]).Text(36)
		return "talos-" + digits[1:4] + "-" + digits[4:7]
	case address.IsValid():
		return "talos-" + strings.NewReplacer(".", "-", ":", "").Replace(address.String())
	}
	return ""
}

func (n *Network) resolvers() []netip.Addr {
	if cfg := n.sys.Config.Get(); cfg != nil && cfg.NetworkResolverConfig() != nil {
		if configured := cfg.NetworkResolverConfig().Resolvers(); len(configured) > 0 {
			return configured
		}
	}
	if leased := n.lease.Get().Resolvers; len(leased) > 0 {
		return leased
	}
	if len(n.platform.Resolvers) > 0 {
		return n.platform.Resolvers
	}
	return []netip.Addr{netip.MustParseAddr(constants.DefaultPrimaryResolver), netip.MustParseAddr(constants.DefaultSecondaryResolver)}
}

// applyNames writes the files in place, since pods hold bind mounts of them.
func (n *Network) applyNames(wanted names) error {
	host, domain, _ := strings.Cut(wanted.Hostname, ".")
	hosts := "127.0.0.1 localhost\n"
	if wanted.Address.IsValid() {
		hosts += fmt.Sprintf("%s %s %s\n", wanted.Address, wanted.Hostname, host)
	}
	resolvConf := ""
	for _, server := range wanted.Resolvers {
		resolvConf += fmt.Sprintf("nameserver %s\n", server)
	}
	err := errors.Join(
		os.WriteFile("/etc/hosts", []byte(hosts+wanted.Hosts), 0o644),
		os.WriteFile("/etc/resolv.conf", []byte(resolvConf), 0o644),
	)

	resolvers := network.NewResolverStatus(network.NamespaceName, network.ResolverID)
	resolvers.TypedSpec().DNSServers = wanted.Resolvers
	status := network.NewStatus(network.NamespaceName, network.StatusID)
	*status.TypedSpec() = network.StatusSpec{
		AddressReady: wanted.Address.IsValid(), ConnectivityReady: wanted.Address.IsValid(),
		HostnameReady: host != "", EtcFilesReady: err == nil,
	}
	n.sys.Resources.Put(resolvers, status)
	n.sys.Resolvers.Set(wanted.Resolvers)
	if host != "" {
		err = errors.Join(err, unix.Sethostname([]byte(host)))
		hostname := network.NewHostnameStatus(network.NamespaceName, network.HostnameID)
		*hostname.TypedSpec() = network.HostnameStatusSpec{Hostname: host, Domainname: domain}
		n.sys.Resources.Put(hostname)
	}
	n.sys.Hostname.Set(wanted.Hostname)
	return err
}

// AwaitConfig returns once the node has the name that its config gives it, so that no service starts
// under the name that it had in maintenance.
func (n *Network) AwaitConfig(ctx context.Context) {
	n.sys.Await(ctx, func() bool {
		wanted := n.hostname(netip.Addr{})
		return wanted == "" || wanted == n.sys.Hostname.Get()
	})
}
