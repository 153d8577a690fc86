package kubevip

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"syscall"

	"github.com/vishvananda/netlink"

	"github.com/furrow-dev/furrow/e2e/internal/addons/control"
	"github.com/furrow-dev/furrow/e2e/internal/addons/hostnet"
	"github.com/furrow-dev/furrow/e2e/internal/addons/pod"
)

// Run is kube-vip. Like upstream's, it logs a failure and exits with 0.
func Run(ctx context.Context, c pod.Container) error {
	if !slices.Contains(c.Args, "manager") {
		fmt.Println("Usage: kube-vip manager")
		return nil
	}
	if err := manage(ctx, c); err != nil {
		slog.Error("start manager", "err", err)
	}
	return nil
}

func manage(ctx context.Context, c pod.Container) error {
	hostname, err := os.Hostname()
	if err != nil {
		return fmt.Errorf("get hostname: %w", err)
	}
	config, err := parseConfig(os.Getenv, hostname)
	if err != nil {
		return err
	}
	if config.link == "" {
		if config.link, err = hostnet.DefaultLink(); err != nil {
			return fmt.Errorf("detecting interface: %w", err)
		}
	}
	link, err := netlink.LinkByName(config.link)
	if err != nil {
		return fmt.Errorf("%s is not valid interface, reason: %w", config.link, err)
	}
	slog.Info("kube-vip bind", "interface", config.link)
	vip := &address{config: config, link: link, lab: c.Lab}
	m := manager{config: config, faults: &c.Lab.State, elect: config.candidate(c.API), chosen: c.Lab.Chosen, hold: vip.hold}
	return m.run(ctx)
}

// address is the VIP on this node's link.
type address struct {
	config config
	link   netlink.Link
	lab    *control.Lab
	held   bool
}

func (a *address) hold(want bool) error {
	vip := &netlink.Addr{IPNet: hostnet.IPNet(a.config.address)}
	var err error
	if want {
		err = errors.Join(netlink.AddrReplace(a.link, vip), a.announce())
	} else if err = netlink.AddrDel(a.link, vip); errors.Is(err, syscall.EADDRNOTAVAIL) {
		err = nil
	}
	if err != nil {
		return fmt.Errorf("set address %s on %s: %w", a.config.address, a.config.link, err)
	}
	if want != a.held {
		a.held = want
		event, message := "vip-released", "deleted address"
		if want {
			event, message = "vip-claimed", "layer 2 broadcaster starting"
		}
		slog.Info(message, "IP", a.config.address.Addr(), "interface", a.config.link)
		a.lab.Condition(event, a.config.node, a.config.address.Addr().String())
	}
	return nil
}

func (a *address) announce() error {
	client, err := hostnet.DialARP(a.config.link)
	if err != nil {
		return err
	}
	defer client.Close()
	if err := hostnet.Announce(client, a.config.address.Addr()); err != nil {
		slog.Warn("broadcast", "err", err) // a link that is down does not cost the Lease
	}
	return nil
}
