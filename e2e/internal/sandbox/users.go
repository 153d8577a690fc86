//go:build linux

package sandbox

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/user"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// idCount is how many ids a lab maps. With a single id, containers cannot mount devpts.
const idCount = 65536

// StartSealed starts cmd in cgroup as pid 1 of new user, network, mount, pid, uts and ipc namespaces, with
// the caller as root. It takes cmd's standard input, on which the process must call AwaitIDs. The process
// itself has no capabilities; those that it then starts have them all.
func StartSealed(cmd *exec.Cmd, cgroup Cgroup) error {
	mapped, err := cmd.StdinPipe()
	if err != nil {
		return fmt.Errorf("start the lab's first process: %w", err)
	}
	defer mapped.Close()
	const flags = unix.CLONE_NEWUSER | unix.CLONE_NEWNET | unix.CLONE_NEWNS | unix.CLONE_NEWPID | unix.CLONE_NEWUTS | unix.CLONE_NEWIPC
	if err := cgroup.Start(cmd, flags); err != nil {
		return fmt.Errorf("make a user namespace (the sysctl user.max_user_namespaces must be above 0): %w", err)
	}
	if err = mapIDs(cmd.Process.Pid); err == nil {
		_, err = mapped.Write([]byte{1})
	}
	if err != nil {
		_ = cmd.Process.Kill() // the cause is already in hand
		_ = cmd.Wait()
	}
	return err
}

// AwaitIDs returns once StartSealed has mapped the ids. It fails in a process that was started otherwise.
func AwaitIDs() error {
	if os.Getpid() != 1 {
		return errors.New("only `furrow-lab up` may start this")
	}
	if _, err := io.ReadFull(os.Stdin, make([]byte, 1)); err != nil {
		return fmt.Errorf("wait for the id map: %w", err)
	}
	return nil
}

func mapIDs(pid int) error {
	if os.Geteuid() != 0 {
		return errors.Join(mapRange(pid, "uid", os.Geteuid()), mapRange(pid, "gid", os.Getegid()))
	}
	for _, kind := range []string{"uid", "gid"} {
		if err := os.WriteFile(fmt.Sprintf("/proc/%d/%s_map", pid, kind), fmt.Appendf(nil, "0 0 %d\n", idCount), 0); err != nil {
			return fmt.Errorf("map ids: %w", err)
		}
	}
	return nil
}

// mapRange maps root to the caller's own id, and the rest to the caller's subordinate range.
func mapRange(pid int, kind string, own int) error {
	owners := []string{strconv.Itoa(os.Geteuid())}
	if account, err := user.LookupId(owners[0]); err == nil {
		owners = append(owners, account.Username)
	}
	file := "/etc/sub" + kind
	ranges, _ := os.ReadFile(file) // a missing file grants no range
	start, ok := subordinateRange(string(ranges), owners)
	if !ok {
		return fmt.Errorf("%s gives you no range of %d ids: run `sudo usermod --add-sub%ss 100000-165535 $USER`", file, idCount-1, kind)
	}
	helper := "new" + kind + "map"
	output, err := exec.Command(helper, strconv.Itoa(pid), "0", strconv.Itoa(own), "1", "1", start, strconv.Itoa(idCount-1)).CombinedOutput()
	if err != nil {
		return fmt.Errorf("run %s (from the package uidmap): %w: %s", helper, err, output)
	}
	return nil
}

// subordinateRange returns the start of the first range of one of owners that is long enough.
func subordinateRange(ranges string, owners []string) (string, bool) {
	for line := range strings.Lines(ranges) {
		for _, owner := range owners {
			rest, ours := strings.CutPrefix(strings.TrimSpace(line), owner+":")
			start, length, _ := strings.Cut(rest, ":")
			if count, err := strconv.Atoi(length); ours && err == nil && count >= idCount-1 {
				return start, true
			}
		}
	}
	return "", false
}

// Reap is the life of a pid 1: it collects orphans until the process pid ends, and returns its exit code.
func Reap(pid int) int {
	for {
		var status unix.WaitStatus
		switch ended, err := unix.Wait4(-1, &status, 0, nil); {
		case errors.Is(err, unix.EINTR):
		case err != nil:
			return 1
		case ended == pid && status.Signaled():
			return 128 + int(status.Signal())
		case ended == pid:
			return status.ExitStatus()
		}
	}
}

// SealedVariable is set by a sealed pid 1 for its child, which refuses to mount anything without it.
const SealedVariable = "FURROW_LAB_SEALED"

// SealMounts keeps the lab's mounts from reaching the machine, and gives the lab its own /proc.
func SealMounts() error {
	if os.Getppid() != 1 || os.Getenv(SealedVariable) == "" {
		return errors.New("only `furrow-lab up` may start this")
	}
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_SLAVE, ""); err != nil {
		return fmt.Errorf("detach mounts (on Ubuntu, set the sysctl kernel.apparmor_restrict_unprivileged_userns to 0): %w", err)
	}
	if err := unix.Mount("proc", "/proc", "proc", unix.MS_NOSUID|unix.MS_NODEV|unix.MS_NOEXEC, ""); err != nil {
		return fmt.Errorf("mount /proc (a container must be privileged to hold a lab): %w", err)
	}
	return nil
}
