// Package kubevip stands in for `kube-vip manager` in control plane and ARP mode.
package kubevip

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"strconv"
	"time"
)

type config struct {
	address               netip.Prefix
	link, node            string
	leaseNamespace, lease string

	leaseDuration, renewDeadline, retryPeriod time.Duration
}

// parseConfig reads upstream's variables, with upstream's defaults.
func parseConfig(getenv func(string) string, hostname string) (config, error) {
	var errs []error
	enabled := func(name string) bool {
		on, err := strconv.ParseBool(cmp.Or(getenv(name), "false"))
		errs = append(errs, err)
		return on
	}
	seconds := func(name, fallback string) time.Duration {
		n, err := strconv.Atoi(cmp.Or(getenv(name), fallback))
		errs = append(errs, err)
		return time.Duration(n) * time.Second
	}
	address, err := netip.ParsePrefix(cmp.Or(getenv("address"), getenv("vip_address")) + "/" + cmp.Or(getenv("vip_subnet"), "32"))
	c := config{
		address: address, link: getenv("vip_interface"), node: cmp.Or(getenv("vip_nodename"), hostname),
		leaseNamespace: cmp.Or(getenv("cp_namespace"), "kube-system"), lease: cmp.Or(getenv("vip_leasename"), "plndr-cp-lock"),
		leaseDuration: seconds("vip_leaseduration", "15"),
		renewDeadline: seconds("vip_renewdeadline", "10"),
		retryPeriod:   seconds("vip_retryperiod", "2"),
	}
	controlPlane, arp := enabled("cp_enable"), enabled("vip_arp")
	enabled("vip_leaderelection") // a control plane's address is elected whatever this says
	switch err := errors.Join(append(errs, err)...); {
	case err != nil:
		return c, fmt.Errorf("parsing environment: %w", err)
	case !controlPlane:
		return c, errors.New("no features are enabled")
	case !arp:
		return c, errors.New("no mode is enabled: the lab has only vip_arp")
	case c.leaseDuration <= c.renewDeadline:
		return c, errors.New("leaseDuration must be greater than renewDeadline")
	case c.retryPeriod <= 0 || c.renewDeadline <= c.retryPeriod*12/10:
		return c, errors.New("renewDeadline must be greater than retryPeriod*JitterFactor")
	}
	return c, nil
}
