//go:build linux

package lab

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/vishvananda/netlink"

	"github.com/furrow-dev/furrow/e2e/internal/programs"
	"github.com/furrow-dev/furrow/e2e/internal/sandbox"
)

// Check returns every reason why a lab cannot run here, each with its fix.
func Check() error {
	set, err := programs.FindAll()
	errs := []error{err}
	dir, err := binDir()
	if err != nil {
		return err
	}
	for _, name := range []string{"furrow-lab-node", "furrow-lab-upstream", "furrow-lab-addon"} {
		if _, ok := programs.In([]string{dir}, name); !ok {
			errs = append(errs, fmt.Errorf("%s is missing: run `make lab`", filepath.Join(dir, name)))
		}
	}
	return errors.Join(append(errs, runSealed(ProbeCommand, set.Paths["nft"]))...)
}

// RunInternal runs one of the commands that a lab starts in its own namespaces, and returns its exit code.
func RunInternal(command string, args []string) (int, error) {
	if command == InitCommand {
		return runInit(args)
	}
	if err := sandbox.SealMounts(); err != nil {
		return 1, err
	}
	switch command {
	case ServeCommand:
		return 1, serve(args[0])
	case RemoveCommand:
		return 0, os.RemoveAll(args[0])
	default:
		return 0, probe(args[0])
	}
}

func runInit(args []string) (int, error) {
	if err := sandbox.AwaitIDs(); err != nil {
		return 1, err
	}
	cmd := exec.Command(self, args...)
	cmd.Args[0], cmd.Stdout, cmd.Stderr = "furrow-lab", os.Stdout, os.Stderr
	cmd.Env = append(os.Environ(), sandbox.SealedVariable+"=1")
	if err := cmd.Start(); err != nil {
		return 1, fmt.Errorf("start %s: %w", args[0], err)
	}
	_ = os.Stdout.Close() // Up reads until the child has closed it too
	return sandbox.Reap(cmd.Process.Pid), nil
}

// probe tries, in namespaces that end with it, the kernel features that a lab depends on.
func probe(nft string) error {
	if _, err := sandbox.NewHost("probe"); err != nil {
		return err
	}
	for _, link := range []netlink.Link{
		&netlink.Bridge{LinkAttrs: netlink.LinkAttrs{Name: "switch"}},
		&netlink.Veth{LinkAttrs: netlink.LinkAttrs{Name: "cable"}, PeerName: "plug"},
	} {
		if err := netlink.LinkAdd(link); err != nil {
			return fmt.Errorf("make a %s link (run `sudo modprobe %[1]s`): %w", link.Type(), err)
		}
	}
	if nft == "" {
		return nil // Check reports it as missing
	}
	cmd := exec.Command(nft, "-f", "-")
	cmd.Stdin = strings.NewReader("add table bridge probe\nadd chain bridge probe c { type filter hook forward priority 0; }\n" +
		"add table ip probe\nadd chain ip probe c { type nat hook postrouting priority 0; }\nadd rule ip probe c masquerade\n")
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("load bridge and NAT rules (the kernel needs nf_tables with both): %w: %s", err, output)
	}
	return nil
}
