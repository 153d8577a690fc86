// Package guest makes a set of fresh namespaces look like a Talos machine: its file tree, and the
// duties of pid 1.
package guest

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/uuid"
	"github.com/siderolabs/talos/pkg/machinery/version"
	"golang.org/x/sys/unix"

	"github.com/furrow-dev/furrow/e2e/internal/machine"
	"github.com/furrow-dev/furrow/e2e/internal/talos/system"
)

// EnterRoot replaces the process's root with the machine's own. Of the host it keeps only programs
// and libraries, read-only, and the lab's directories.
func EnterRoot(vm machine.Machine) error {
	if err := checkConfined(); err != nil {
		return err
	}
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return fmt.Errorf("detach from the host's mounts: %w", err)
	}
	t := &tree{root: filepath.Join(vm.Disks[0].Dir, "root")}
	t.mount("rootfs", "/", "tmpfs", 0, "mode=755")
	// Unbindable, so that binding the lab's directory does not copy the new root into itself.
	t.mount("", "/", "", unix.MS_UNBINDABLE, "")
	t.addKernel()
	t.addDevices()
	t.addHostPrograms()
	t.addLab(vm)
	t.addEtc(vm)
	t.addPodPrograms(vm.Lab)
	if t.err != nil {
		return fmt.Errorf("build the guest's root: %w", t.err)
	}
	if err := pivot(t.root); err != nil {
		return fmt.Errorf("enter the guest's root: %w", err)
	}
	return nil
}

// checkConfined keeps a mistaken start from mounting over, renaming or signalling a real machine.
func checkConfined() error {
	ids, err := os.ReadFile("/proc/self/uid_map")
	if err != nil {
		return fmt.Errorf("read the user namespace's ids: %w", err)
	}
	if os.Getpid() != 1 || strings.Contains(string(ids), "4294967295") {
		return errors.New("not pid 1 of a lab's VM: start a lab with `furrow-lab up`, and create a VM in it")
	}
	return nil
}

func pivot(root string) error {
	if err := os.Chdir(root); err != nil {
		return err
	}
	if err := unix.PivotRoot(".", "."); err != nil {
		return err
	}
	if err := unix.Unmount(".", unix.MNT_DETACH); err != nil {
		return err
	}
	return errors.Join(os.Chdir("/"), unix.Mount("", "/", "", unix.MS_REC|unix.MS_SHARED, ""))
}

// addKernel leaves only the network's settings writable: the rest belong to the real machine.
func (t *tree) addKernel() {
	const inert = unix.MS_NOSUID | unix.MS_NODEV | unix.MS_NOEXEC
	t.mount("proc", "/proc", "proc", inert, "")
	settings, err := filepath.Glob(t.path("/proc/sys/*"))
	t.fail(err)
	for _, source := range append(settings, t.path("/proc/sysrq-trigger")) {
		if _, err := os.Stat(source); err == nil && filepath.Base(source) != "net" {
			t.bindReadOnly(source, strings.TrimPrefix(source, t.root))
		}
	}
	t.mount("sysfs", "/sys", "sysfs", inert, "")
	t.readOnly("/sys")
	t.mount("cgroup2", "/sys/fs/cgroup", "cgroup2", inert, "")
	t.mount("tmpfs", "/run", "tmpfs", 0, "mode=755")
	t.mount("tmpfs", "/tmp", "tmpfs", 0, "mode=1777")
	t.write("/run/boot-id", uuid.NewString()+"\n", 0o444)
	t.bindReadOnly(t.path("/run/boot-id"), "/proc/sys/kernel/random/boot_id")
}

func (t *tree) addDevices() {
	t.mount("devtmpfs", "/dev", "tmpfs", unix.MS_NOSUID, "mode=755")
	for _, name := range []string{"null", "zero", "full", "random", "urandom", "tty"} {
		t.bind("/dev/"+name, "/dev/"+name)
	}
	t.mount("devpts", "/dev/pts", "devpts", unix.MS_NOSUID|unix.MS_NOEXEC, "newinstance,ptmxmode=0666")
	t.mount("tmpfs", "/dev/shm", "tmpfs", unix.MS_NOSUID|unix.MS_NODEV, "mode=1777")
	t.link("pts/ptmx", "/dev/ptmx")
	t.link("/proc/self/fd", "/dev/fd")
	for fd, name := range []string{"stdin", "stdout", "stderr"} {
		t.link(fmt.Sprintf("/proc/self/fd/%d", fd), "/dev/"+name)
	}
}

// addHostPrograms brings the libraries that containerd and runc load, and the mount that kubelet runs.
func (t *tree) addHostPrograms() {
	for _, dir := range []string{"/usr/bin", "/usr/sbin", "/usr/lib", "/usr/lib64", "/bin", "/sbin", "/lib", "/lib64"} {
		if target, err := os.Readlink(dir); err == nil {
			t.link(target, dir)
		} else if _, err := os.Stat(dir); err == nil {
			t.bindReadOnly(dir, dir)
		}
	}
}

func (t *tree) addLab(vm machine.Machine) {
	t.bind(vm.Lab.Dir, system.LabDir)
	t.bind(filepath.Dir(vm.GuestAgentFile), system.GuestAgentDir)
	for _, disk := range vm.Disks {
		t.bind(disk.Dir, filepath.Join(system.DisksDir, disk.Device))
	}
	logs := filepath.Join(vm.Disks[0].Dir, "logs")
	t.fail(os.MkdirAll(logs, 0o755))
	t.bind(logs, system.LogsDir)
	for _, name := range []string{
		"containerd", "containerd-shim-runc-v2", "runc", "kubelet", "kube-apiserver", "kube-controller-manager", "kube-scheduler",
	} {
		t.bindReadOnly(vm.Lab.Programs[name], filepath.Join(system.ProgramsDir, name))
	}
	for name, program := range vm.Lab.Programs {
		if strings.Contains(name, "/") { // of another Kubernetes version
			t.bindReadOnly(program, filepath.Join(system.ProgramsDir, name))
		}
	}
	t.bindReadOnly(vm.Lab.CNIDir, "/opt/cni/bin")
}

func (t *tree) addEtc(vm machine.Machine) {
	release, err := version.OSReleaseFor("Talos", vm.Image.TalosVersion)
	t.fail(err)
	t.write("/etc/os-release", string(release), 0o644)
	t.write("/etc/machine-id", strings.ReplaceAll(vm.UUID, "-", "")+"\n", 0o444)
	t.write("/etc/passwd", "root:x:0:0::/:/sbin/nologin\n", 0o644)
	t.write("/etc/group", "root:x:0:\n", 0o644)
	t.write("/etc/protocols", "ip 0 IP\nicmp 1 ICMP\ntcp 6 TCP\nudp 17 UDP\nsctp 132 SCTP\n", 0o644)
	t.write("/etc/nsswitch.conf", "hosts: files dns\n", 0o644)
	t.copy(vm.Lab.CAFile, "/etc/ssl/certs/ca-certificates.crt", 0o644)
	t.link("ca-certificates.crt", "/etc/ssl/certs/ca-certificates")
	if _, err := os.Stat("/etc/ld.so.cache"); err == nil {
		t.copy("/etc/ld.so.cache", "/etc/ld.so.cache", 0o644)
	}
}
