package volumes

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

const ballastFile = ".ballast"

func bind(source, target string) error {
	err := errors.Join(os.MkdirAll(source, 0o755), os.MkdirAll(target, 0o755))
	if err == nil {
		err = unix.Mount(source, target, "", unix.MS_BIND, "")
	}
	// Its own peer group, so that what is mounted below it does not show again under the source.
	if err == nil {
		err = errors.Join(unix.Mount("", target, "", unix.MS_PRIVATE, ""), unix.Mount("", target, "", unix.MS_SHARED, ""))
	}
	if err != nil {
		return fmt.Errorf("mount %s: %w", target, err)
	}
	return nil
}

// attach mounts a user volume. It is a tmpfs, the one file system that a user namespace can give its
// own device name, size and free space. Its files are copied from the disk by load, and back by save.
func (m mount) attach() error {
	err := os.MkdirAll(m.Target, 0o755)
	if err == nil {
		err = unix.Mount(m.Source, m.Target, "tmpfs", 0, fmt.Sprintf("mode=755,size=%d", m.Size))
	}
	if err != nil {
		return fmt.Errorf("mount %s: %w", m.Target, err)
	}
	return nil
}

func (m mount) load() error { return os.CopyFS(m.Target, os.DirFS(m.Contents)) }

func (m mount) save() error {
	return errors.Join(os.RemoveAll(m.Contents), os.CopyFS(m.Contents, os.DirFS(m.Target)), removeBallast(m.Contents))
}

func (m mount) detach() error {
	if err := unix.Unmount(m.Target, unix.MNT_DETACH); err != nil {
		return fmt.Errorf("unmount %s: %w", m.Target, err)
	}
	return nil
}

// adjust makes the file system full or read-only, or sound again. A full one shrinks to what it holds.
func (m mount) adjust() error {
	remount := func(flags uintptr, size uint64) error {
		return unix.Mount("", m.Target, "", unix.MS_REMOUNT|flags, fmt.Sprintf("size=%d", size))
	}
	size, flags := m.Size, uintptr(0)
	err := errors.Join(remount(0, size), removeBallast(m.Target))
	if m.Full {
		var stat unix.Statfs_t
		err = errors.Join(err, os.WriteFile(filepath.Join(m.Target, ballastFile), make([]byte, mebibyte), 0o600), unix.Statfs(m.Target, &stat))
		size = (stat.Blocks - stat.Bfree) * uint64(stat.Bsize)
	}
	if m.ReadOnly {
		flags = unix.MS_RDONLY
	}
	if err = errors.Join(err, remount(flags, size)); err != nil {
		return fmt.Errorf("remount %s: %w", m.Target, err)
	}
	return nil
}

func removeBallast(dir string) error {
	if err := os.Remove(filepath.Join(dir, ballastFile)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
