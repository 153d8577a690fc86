//go:build linux

// Package hypervisor runs VMs: each is the Talos stand-in as pid 1 of its own namespaces, with a link on
// the site's VLAN. Package machine is the contract with the guest.
package hypervisor

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/furrow-dev/furrow/e2e/internal/events"
	"github.com/furrow-dev/furrow/e2e/internal/harvester"
	"github.com/furrow-dev/furrow/e2e/internal/machine"
	"github.com/furrow-dev/furrow/e2e/internal/sandbox"
	"github.com/furrow-dev/furrow/e2e/internal/site"
)

const guestLink = "enp1s0"

// Config is what a hypervisor runs on.
type Config struct {
	// Guest is the path of furrow-lab-node.
	Guest string
	// Dir is for machine files, and LogDir for consoles.
	Dir, LogDir string
	Cgroup      sandbox.Cgroup
	Site        *site.Site
	Lab         machine.Lab
	Log         *events.Log
}

// Hypervisor implements harvester.Hypervisor.
type Hypervisor struct {
	config Config

	mu   sync.Mutex
	pids map[string]int // of running guests, by namespace/name
}

// New returns a hypervisor with no VMs.
func New(config Config) *Hypervisor { return &Hypervisor{config: config, pids: map[string]int{}} }

// Run runs a VM, through its reboots, until the guest powers off or ctx ends, which cuts the power.
func (h *Hypervisor) Run(ctx context.Context, vm harvester.Domain) error {
	vm.Machine.Link, vm.Machine.Lab = guestLink, h.config.Lab
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-vm.PowerButton: // firmware powers off at once
			return nil
		case <-time.After(vm.BootDelay):
		}
		code, err := h.boot(ctx, vm)
		switch {
		case err != nil:
			return fmt.Errorf("boot %s: %w", vm.Machine.Name, err)
		case code != machine.ExitReboot:
			h.config.Log.Condition("vm-off", vm.Machine.Name, fmt.Sprintf("exit code %d", code))
			return nil
		}
		h.config.Log.Condition("vm-reboot", vm.Machine.Name, "")
	}
}

// boot runs the guest once, and leaves nothing of it but its disks.
func (h *Hypervisor) boot(ctx context.Context, vm harvester.Domain) (code int, err error) {
	id := vm.Namespace + "_" + vm.Machine.Name
	cmd, console, err := h.command(ctx, id, vm.Machine)
	if err != nil {
		return 0, err
	}
	defer console.Close()
	network, err := sandbox.NewNetwork()
	if err != nil {
		return 0, err
	}
	defer network.Close()
	unplug, err := h.config.Site.Plug(site.Port{
		Namespace: vm.Namespace, VM: vm.Machine.Name, Link: guestLink, MAC: vm.Machine.MAC, Network: network, OffVLAN: !vm.OnVLAN,
	})
	if err != nil {
		return 0, err
	}
	cgroup := h.config.Cgroup.Child("vm_" + id)
	defer func() { err = errors.Join(err, unplug(), cgroup.Destroy(), removeIfThere(vm.Machine.GuestAgentFile)) }()

	const flags = unix.CLONE_NEWNS | unix.CLONE_NEWPID | unix.CLONE_NEWUTS | unix.CLONE_NEWIPC | unix.CLONE_NEWCGROUP
	if err := network.Do(func() error { return cgroup.Start(cmd, flags) }); err != nil {
		if ctx.Err() != nil {
			return 0, nil
		}
		return 0, err
	}
	h.config.Log.Condition("vm-boot", vm.Machine.Name, vm.Machine.MAC)
	defer h.track(vm.Namespace+"/"+vm.Machine.Name, cmd.Process.Pid)()
	return await(cmd, vm.PowerButton), nil
}

// await returns the guest's exit code, and meanwhile passes the power button on.
func await(guest *exec.Cmd, powerButton <-chan struct{}) int {
	ended := make(chan struct{})
	defer close(ended)
	go func() {
		select {
		case <-powerButton:
			_ = guest.Process.Signal(machine.PowerButton) // it may have just ended
		case <-ended:
		}
	}()
	_ = guest.Wait() // the exit code says all
	return guest.ProcessState.ExitCode()
}

func (h *Hypervisor) command(ctx context.Context, id string, m machine.Machine) (*exec.Cmd, *os.File, error) {
	description, err := json.Marshal(m)
	if err != nil {
		return nil, nil, err
	}
	file := filepath.Join(h.config.Dir, id+".json")
	if err := os.WriteFile(file, description, 0o600); err != nil {
		return nil, nil, err
	}
	console, err := os.OpenFile(filepath.Join(h.config.LogDir, m.Name+".log"), os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		return nil, nil, err
	}
	cmd := exec.CommandContext(ctx, h.config.Guest, file)
	cmd.Stdout, cmd.Stderr, cmd.Dir = console, console, "/"
	return cmd, console, nil
}

func (h *Hypervisor) track(key string, pid int) (untrack func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.pids[key] = pid
	return func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		delete(h.pids, key)
	}
}

// Enter opens the namespaces of a running VM, named NAME or NAMESPACE/NAME. Its own files are
// under /proc/1/root.
func (h *Hypervisor) Enter(name string) (*sandbox.Namespaces, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	var found []int
	for key, pid := range h.pids {
		if key == name || filepath.Base(key) == name {
			found = append(found, pid)
		}
	}
	switch len(found) {
	case 0:
		return nil, fmt.Errorf("no host %q: name workstation, spare or a running VM", name)
	case 1:
		return sandbox.Visit(found[0])
	default:
		return nil, fmt.Errorf("several VMs are named %q: write NAMESPACE/NAME", name)
	}
}

func removeIfThere(path string) error {
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
