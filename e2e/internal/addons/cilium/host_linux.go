package cilium

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// checkCapabilities fails as the runtime does on Talos, which lets no process have these two.
func checkCapabilities() error {
	for _, capability := range []uintptr{unix.CAP_SYS_MODULE, unix.CAP_SYS_BOOT} {
		if bounded(capability) {
			return errors.New("unable to apply caps: can't apply capabilities: operation not permitted")
		}
	}
	return nil
}

func bounded(capability uintptr) bool {
	held, err := unix.PrctlRetInt(unix.PR_CAPBSET_READ, capability, 0, 0, 0)
	return err == nil && held == 1
}

// checkHost asks for what loading eBPF programs would take.
func checkHost() error {
	if !bounded(unix.CAP_SYS_ADMIN) || !bounded(unix.CAP_SYS_RESOURCE) {
		return errors.New("unable to set memory resource limits: operation not permitted")
	}
	var filesystem unix.Statfs_t
	if err := unix.Statfs("/host/cgroup", &filesystem); err != nil || filesystem.Type != unix.CGROUP2_SUPER_MAGIC {
		return fmt.Errorf("no cgroup2 file system is mounted at %s", os.Getenv("CGROUP_ROOT"))
	}
	return nil
}
