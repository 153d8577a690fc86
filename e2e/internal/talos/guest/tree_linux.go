package guest

import (
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// tree builds a file tree under root. After its first failure it does nothing more, so that no step
// lands on the host where a mount was meant to be.
type tree struct {
	root string
	err  error
}

func (t *tree) path(name string) string { return filepath.Join(t.root, name) }

func (t *tree) fail(err error) {
	if t.err == nil {
		t.err = err
	}
}

func (t *tree) mkdir(name string) bool {
	if t.err == nil {
		t.err = os.MkdirAll(t.path(name), 0o755)
	}
	return t.err == nil
}

func (t *tree) write(name, content string, mode os.FileMode) {
	if t.mkdir(filepath.Dir(name)) {
		t.fail(os.WriteFile(t.path(name), []byte(content), mode))
	}
}

func (t *tree) copy(source, name string, mode os.FileMode) {
	content, err := os.ReadFile(source)
	t.fail(err)
	t.write(name, string(content), mode)
}

func (t *tree) link(target, name string) {
	if t.mkdir(filepath.Dir(name)) {
		t.fail(os.Symlink(target, t.path(name)))
	}
}

func (t *tree) mount(source, name, kind string, flags uintptr, options string) {
	if _, err := os.Stat(t.path(name)); err != nil {
		t.mkdir(name)
	}
	if t.err != nil {
		return
	}
	if err := unix.Mount(source, t.path(name), kind, flags, options); err != nil {
		t.err = fmt.Errorf("mount %s on %s: %w", source, name, err)
	}
}

func (t *tree) bind(source, name string) {
	info, err := os.Stat(source)
	if err != nil {
		t.fail(err)
		return
	}
	if _, err := os.Stat(t.path(name)); err != nil && !info.IsDir() {
		t.write(name, "", 0o644)
	}
	t.mount(source, name, "", unix.MS_BIND|unix.MS_REC, "")
}

func (t *tree) bindReadOnly(source, name string) {
	t.bind(source, name)
	t.readOnly(name)
}

// readOnly sets that one flag: a remount would have to repeat those that the user namespace locks.
func (t *tree) readOnly(name string) {
	if t.err != nil {
		return
	}
	if err := unix.MountSetattr(unix.AT_FDCWD, t.path(name), unix.AT_RECURSIVE, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY}); err != nil {
		t.err = fmt.Errorf("make %s read-only: %w", name, err)
	}
}
