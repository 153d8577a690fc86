package backup

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/renameio/v2"
)

// Directory is a Shelf on this machine.
type Directory string

// Put implements Shelf. It never replaces a file. A killed Put leaves only a hidden file, which does not open.
func (d Directory) Put(_ context.Context, name string, write func(io.Writer) error) (int64, error) {
	path := d.Location(name)
	if _, err := os.Lstat(path); err == nil {
		return 0, fmt.Errorf("%s: %w", path, fs.ErrExist)
	}
	if err := os.MkdirAll(string(d), 0o700); err != nil {
		return 0, err
	}
	draft, err := renameio.NewPendingFile(path, renameio.WithTempDir(string(d)), renameio.WithStaticPermissions(0o600))
	if err != nil {
		return 0, err
	}
	defer draft.Cleanup() //nolint:errcheck // the failure that leaves a draft is the one to report
	if err := write(draft); err != nil {
		return 0, err
	}
	info, err := draft.Stat()
	if err != nil {
		return 0, err
	}
	if err := draft.CloseAtomicallyReplace(); err != nil {
		return 0, err
	}
	// The new name must be on disk before retention deletes an old one.
	dir, err := os.Open(string(d))
	if err != nil {
		return 0, err
	}
	return info.Size(), errors.Join(dir.Sync(), dir.Close())
}

// Open implements Shelf.
func (d Directory) Open(_ context.Context, name string) (io.ReadCloser, error) {
	return os.Open(d.Location(name))
}

// Sizes implements Shelf.
func (d Directory) Sizes(_ context.Context, prefix string) (map[string]int64, error) {
	entries, err := os.ReadDir(string(d))
	sizes := map[string]int64{}
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && info.Mode().IsRegular() && strings.HasPrefix(entry.Name(), prefix) {
			sizes[entry.Name()] = info.Size()
		}
	}
	return sizes, err
}

// Delete implements Shelf.
func (d Directory) Delete(_ context.Context, name string) error { return os.Remove(d.Location(name)) }

// Location implements Shelf.
func (d Directory) Location(name string) string { return filepath.Join(string(d), name) }
