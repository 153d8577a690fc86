package network

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/furrow-dev/furrow/e2e/internal/machine"
	"github.com/furrow-dev/furrow/e2e/internal/talos/system"
)

// RunGuestAgent tells the hypervisor of the guest's links until ctx ends.
func (n *Network) RunGuestAgent(ctx context.Context, service *system.Service) {
	file := filepath.Join(system.GuestAgentDir, filepath.Base(n.sys.Machine.GuestAgentFile))
	defer os.Remove(file)
	service.Set(system.Running, "Started task %s for container %s", service.ID, service.ID)
	system.Follow(ctx, n.sys, func() ([]machine.Interface, bool) {
		interfaces := n.interfaces.Get()
		return interfaces, len(interfaces) > 0
	}, func(_ context.Context, interfaces []machine.Interface) {
		report, err := json.Marshal(interfaces)
		if err == nil {
			err = n.sys.WriteFile(file, report, 0o644)
		}
		n.sys.Logs.Report(service.ID, err)
	})
}

// guestInterfaces lists every link, with a VIP ahead of the address that its link really has.
func guestInterfaces(links []netlink.Link, addresses []netlink.Addr) []machine.Interface {
	var interfaces []machine.Interface
	for _, link := range links {
		listed := machine.Interface{Name: link.Attrs().Name, MAC: link.Attrs().HardwareAddr.String()}
		if listed.MAC == "" {
			listed.MAC = "00:00:00:00:00:00"
		}
		for _, address := range addresses {
			if address.LinkIndex != link.Attrs().Index {
				continue
			}
			at := len(listed.Addresses)
			if prefix := prefixOf(address.IPNet); prefix.Addr().Is4() && (prefix.IsSingleIP() || address.Flags&unix.IFA_F_SECONDARY != 0) {
				at = 0
			}
			listed.Addresses = slices.Insert(listed.Addresses, at, address.IP.String())
		}
		interfaces = append(interfaces, listed)
	}
	return interfaces
}
