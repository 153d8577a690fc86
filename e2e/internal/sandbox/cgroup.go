//go:build linux

package sandbox

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const emptyTimeout = 30 * time.Second

// Cgroup is the directory of a version 2 cgroup.
type Cgroup string

// OwnCgroup returns the caller's cgroup, provided that the caller may make children in it.
func OwnCgroup() (Cgroup, error) {
	mount, err := cgroupMount()
	if err != nil {
		return "", err
	}
	membership, err := os.ReadFile("/proc/self/cgroup")
	if err != nil {
		return "", fmt.Errorf("find own cgroup: %w", err)
	}
	for line := range strings.Lines(string(membership)) {
		path, ok := strings.CutPrefix(strings.TrimSpace(line), "0::")
		if !ok {
			continue
		}
		dir := filepath.Join(mount, path)
		if err := errors.Join(unix.Access(dir, unix.W_OK), unix.Access(filepath.Join(dir, "cgroup.procs"), unix.W_OK)); err != nil {
			return "", fmt.Errorf("cgroup %s is not yours to divide: put `systemd-run --user --scope -p Delegate=yes` before the command, or run it as root", dir)
		}
		return Cgroup(dir), nil
	}
	return "", errors.New("this process is in no version 2 cgroup: boot with systemd.unified_cgroup_hierarchy=1")
}

func cgroupMount() (string, error) {
	for _, dir := range []string{"/sys/fs/cgroup", "/sys/fs/cgroup/unified"} {
		var stat unix.Statfs_t
		if unix.Statfs(dir, &stat) == nil && stat.Type == unix.CGROUP2_SUPER_MAGIC {
			return dir, nil
		}
	}
	return "", errors.New("cgroup2 is mounted on neither /sys/fs/cgroup nor /sys/fs/cgroup/unified: boot with systemd.unified_cgroup_hierarchy=1")
}

// Child names a cgroup below c.
func (c Cgroup) Child(name string) Cgroup { return Cgroup(filepath.Join(string(c), name)) }

// Start makes the cgroup and starts cmd in it, with the new namespaces that flags ask for.
func (c Cgroup) Start(cmd *exec.Cmd, flags uintptr) error {
	if err := os.MkdirAll(string(c), 0o755); err != nil {
		return fmt.Errorf("make cgroup: %w", err)
	}
	dir, err := os.Open(string(c))
	if err != nil {
		return fmt.Errorf("open cgroup: %w", err)
	}
	defer dir.Close()
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: flags, Setsid: true, UseCgroupFD: true, CgroupFD: int(dir.Fd())}
	return cmd.Start()
}

// Populated reports whether any process runs in or below the cgroup.
func (c Cgroup) Populated() bool {
	state, err := os.ReadFile(filepath.Join(string(c), "cgroup.events"))
	return err == nil && strings.Contains(string(state), "populated 1")
}

// Destroy kills every process in and below the cgroup, and removes it. One that is gone is no error.
func (c Cgroup) Destroy() error {
	for deadline := time.Now().Add(emptyTimeout); ; time.Sleep(10 * time.Millisecond) {
		var err error
		if c.Populated() {
			if err = os.WriteFile(filepath.Join(string(c), "cgroup.kill"), []byte("1"), 0); err == nil {
				err = errors.New("its processes outlive SIGKILL")
			}
		} else if err = c.remove(); err == nil {
			return nil
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("remove cgroup %s: %w", c, err)
		}
	}
}

func (c Cgroup) remove() error {
	entries, err := os.ReadDir(string(c))
	for _, entry := range entries {
		if entry.IsDir() && err == nil {
			err = c.Child(entry.Name()).remove()
		}
	}
	if err == nil {
		err = os.Remove(string(c))
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
