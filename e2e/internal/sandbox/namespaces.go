//go:build linux

// Package sandbox holds the kernel mechanisms that seal a lab: namespaces, id maps and cgroups.
package sandbox

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"strconv"

	"golang.org/x/sys/unix"
)

// Namespaces is a set of open namespaces, which exist for as long as it does.
type Namespaces struct{ files map[string]*os.File }

// NewNetwork makes a network namespace with nothing in it but lo, which is down.
func NewNetwork() (*Namespaces, error) {
	var made *Namespaces
	err := onSpareThread(func() (err error) {
		if err := unix.Unshare(unix.CLONE_NEWNET); err != nil {
			return fmt.Errorf("make network namespace: %w", err)
		}
		made, err = open("/proc/thread-self", "net")
		return err
	})
	return made, err
}

// NewHost makes a host that shares the lab's files and processes, with its own network, name and /sys.
func NewHost(name string) (*Namespaces, error) {
	var made *Namespaces
	err := onSpareThread(func() (err error) {
		if err := unix.Unshare(unix.CLONE_NEWNET | unix.CLONE_NEWUTS | unix.CLONE_NEWNS); err != nil {
			return fmt.Errorf("make namespaces of %s: %w", name, err)
		}
		if err := unix.Sethostname([]byte(name)); err != nil {
			return fmt.Errorf("name host %s: %w", name, err)
		}
		if err := unix.Mount("sysfs", "/sys", "sysfs", unix.MS_RDONLY|unix.MS_NOSUID|unix.MS_NODEV|unix.MS_NOEXEC, ""); err != nil {
			return fmt.Errorf("mount /sys of %s: %w", name, err)
		}
		made, err = open("/proc/thread-self", "net", "uts", "mnt")
		return err
	})
	return made, err
}

// Visit opens the namespaces of a process in the caller's user namespace. Of its mounts a visitor gets only
// /proc and /sys, and keeps the caller's files otherwise.
func Visit(pid int) (*Namespaces, error) {
	n, err := open("/proc/"+strconv.Itoa(pid), "net", "uts", "ipc", "pid", "mnt")
	if err != nil {
		return nil, err
	}
	theirs := &Namespaces{files: map[string]*os.File{"mnt": n.files["mnt"]}}
	defer theirs.Close()
	delete(n.files, "mnt")

	trees := map[string]int{}
	err = theirs.Do(func() error {
		for _, dir := range []string{"/proc", "/sys"} {
			tree, err := unix.OpenTree(unix.AT_FDCWD, dir, unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC|unix.AT_RECURSIVE)
			if err != nil {
				return fmt.Errorf("copy %s: %w", dir, err)
			}
			trees[dir] = tree
		}
		return nil
	})
	err = errors.Join(err, onSpareThread(func() error {
		err := unix.Unshare(unix.CLONE_NEWNS)
		if err == nil {
			n.files["mnt"], err = os.Open("/proc/thread-self/ns/mnt")
		}
		for dir, tree := range trees {
			if err == nil {
				err = unix.MoveMount(tree, "", unix.AT_FDCWD, dir, unix.MOVE_MOUNT_F_EMPTY_PATH)
			}
			_ = unix.Close(tree)
		}
		return err
	}))
	if err != nil {
		_ = n.Close()
		return nil, fmt.Errorf("visit process %d: %w", pid, err)
	}
	return n, nil
}

func open(procDir string, kinds ...string) (*Namespaces, error) {
	n := &Namespaces{files: map[string]*os.File{}}
	for _, kind := range kinds {
		file, err := os.Open(procDir + "/ns/" + kind)
		if err != nil {
			return nil, errors.Join(fmt.Errorf("open namespace: %w", err), n.Close())
		}
		n.files[kind] = file
	}
	return n, nil
}

// NetworkFD is the descriptor of the network namespace, valid until Close.
func (n *Namespaces) NetworkFD() int { return int(n.files["net"].Fd()) }

// Do calls fn inside the namespaces. Sockets that fn opens and processes that it starts stay inside;
// goroutines that it starts do not.
func (n *Namespaces) Do(fn func() error) error {
	return onSpareThread(func() error {
		// A thread that shares its root directory with others may not change mount namespace.
		if err := unix.Unshare(unix.CLONE_FS); err != nil {
			return fmt.Errorf("detach thread: %w", err)
		}
		for kind, file := range n.files {
			if err := unix.Setns(int(file.Fd()), 0); err != nil {
				return fmt.Errorf("enter %s namespace: %w", kind, err)
			}
		}
		return fn()
	})
}

// Close lets go of the namespaces.
func (n *Namespaces) Close() error {
	var errs []error
	for _, file := range n.files {
		errs = append(errs, file.Close())
	}
	return errors.Join(errs...)
}

// onSpareThread calls fn on a thread that ends with it, so that fn may change the thread for good.
func onSpareThread(fn func() error) error {
	result := make(chan error)
	go func() {
		runtime.LockOSThread()
		if unix.Gettid() != os.Getpid() {
			result <- fn()
			return
		}
		// The main thread never ends, and /proc/self speaks for it. Holding it forces another.
		defer runtime.UnlockOSThread()
		result <- onSpareThread(fn)
	}()
	return <-result
}
