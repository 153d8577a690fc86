//go:build linux

package site

import (
	"context"
	"fmt"
	"maps"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"
)

const (
	timeServer = "time.cloudflare.com"
	// The pool is .100 to .199. Addresses for the new-lease fault are taken from its top.
	firstLease, lastLease = 100, 199
)

// dnsmasq is the site's DHCP and DNS server.
type dnsmasq struct {
	process          *os.Process
	leases, reserved string // files

	mu    sync.Mutex
	macs  map[string]string // by VM
	moved map[string]string // the reserved address, by MAC
	first map[string]string // the address that it had before it was moved, by MAC
	fixed string            // the administrator's reservations, a line each
}

func startDnsmasq(ctx context.Context, config Config) (*dnsmasq, error) {
	d := &dnsmasq{
		leases:   filepath.Join(config.Dir, "leases"),
		reserved: filepath.Join(config.Dir, "reservations"),
		macs:     map[string]string{},
		moved:    map[string]string{},
		first:    map[string]string{},
	}
	if err := os.WriteFile(d.reserved, nil, 0o644); err != nil {
		return nil, fmt.Errorf("start dnsmasq: %w", err)
	}
	output, err := os.Create(filepath.Join(config.LogDir, "dnsmasq.log"))
	if err != nil {
		return nil, fmt.Errorf("start dnsmasq: %w", err)
	}
	defer output.Close()

	cmd := exec.CommandContext(ctx, config.Programs.Paths["dnsmasq"], d.arguments(config.ServiceNames)...)
	cmd.Stdout, cmd.Stderr = output, output
	if err := cmd.Start(); err != nil {
		return nil, fmt.Errorf("start dnsmasq: %w", err)
	}
	d.process = cmd.Process
	exited := make(chan error, 1)
	go func() { exited <- cmd.Wait() }()
	for {
		if conn, err := net.Dial("tcp", GatewayAddress+":53"); err == nil {
			return d, conn.Close()
		}
		select {
		case err := <-exited:
			return nil, fmt.Errorf("dnsmasq ended, see %s: %w", output.Name(), err)
		case <-time.After(10 * time.Millisecond):
		}
	}
}

func commonArguments() []string {
	return []string{
		"--keep-in-foreground", "--conf-file=/dev/null", "--pid-file=", "--log-facility=-", "--user=root", "--group=root",
		// Its ping would delay each offer by 3 s.
		"--no-resolv", "--no-hosts", "--no-ping", "--dhcp-authoritative", "--dhcp-ignore-names", "--dhcp-ignore-clid",
	}
}

func (d *dnsmasq) arguments(names []string) []string {
	args := append(commonArguments(), "--address=/#/", "--log-queries", "--host-record="+ProxyName+","+ProxyAddress,
		// Two minutes is the shortest lease that dnsmasq gives.
		fmt.Sprintf("--dhcp-range=%s,%s,2m", vlanAddress(firstLease), vlanAddress(lastLease)),
		"--dhcp-leasefile="+d.leases, "--dhcp-hostsfile="+d.reserved)
	for _, name := range append([]string{timeServer}, names...) {
		args = append(args, "--host-record="+name+","+ServicesAddress)
	}
	return args
}

func vlanAddress(host int) string { return fmt.Sprintf("10.40.0.%d", host) }

func (d *dnsmasq) note(vm, mac string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.macs[vm] = mac
}

// move reserves for each of vms an address that it has not had, and for each VM that was moved before its
// first address, as an administrator who mends the fault would. It also writes the fixed reservations.
func (d *dnsmasq) move(vms []string, fixed string) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if len(vms) == 0 && len(d.moved) == 0 && fixed == d.fixed {
		return nil
	}
	leases, err := os.ReadFile(d.leases)
	if err != nil {
		return fmt.Errorf("read leases: %w", err)
	}
	taken := strings.Fields(string(leases))
	taken = slices.AppendSeq(slices.AppendSeq(taken, maps.Values(d.moved)), maps.Values(d.first))
	moved := map[string]string{}
	var reservations strings.Builder
	for _, vm := range vms {
		mac, ok := d.macs[vm]
		if !ok {
			return fmt.Errorf("VM %q has never been on the VLAN, so it has no lease to change", vm)
		}
		// A lease's address follows its MAC.
		if i := slices.Index(taken, mac); i >= 0 && d.first[mac] == "" {
			d.first[mac] = taken[i+1]
		}
		moved[mac] = d.moved[mac]
		for host := lastLease; moved[mac] == "" && host >= firstLease; host-- {
			if address := vlanAddress(host); !slices.Contains(taken, address) {
				moved[mac], taken = address, append(taken, address)
			}
		}
		fmt.Fprintf(&reservations, "%s,%s\n", mac, moved[mac])
	}
	for mac, address := range d.first {
		if moved[mac] == "" {
			fmt.Fprintf(&reservations, "%s,%s\n", mac, address)
		}
	}
	d.moved, d.fixed = moved, fixed
	if err := os.WriteFile(d.reserved, []byte(reservations.String()+fixed), 0o644); err != nil {
		return fmt.Errorf("reserve addresses: %w", err)
	}
	return d.process.Signal(syscall.SIGHUP)
}
