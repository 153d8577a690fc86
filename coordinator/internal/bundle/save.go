package bundle

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"

	"github.com/furrow-dev/furrow/coordinator/internal/record"
)

// File is a bundle on its way to disk. It appears whole or not at all, and only its owner can read it.
type File struct{ pending *renameio.PendingFile }

// Create prepares to write a bundle at path. It replaces an older bundle or an empty file, and
// nothing else: other commands' -f names the cluster file.
func Create(path string) (File, error) {
	if info, err := os.Lstat(path); err == nil && (!info.Mode().IsRegular() || info.Size() > 0 && !isBundle(path)) {
		return File{}, fmt.Errorf("%s exists and is not a bundle: name a new file to write", path)
	}
	pending, err := renameio.NewPendingFile(path, renameio.WithTempDir(filepath.Dir(path)), renameio.WithStaticPermissions(0o600))
	if cause := new(fs.PathError); errors.As(err, &cause) {
		err = cause.Err // its path is the temporary file's
	}
	if err != nil {
		return File{}, fmt.Errorf("create %s: %w; name a file in a directory that you can write to", path, err)
	}
	return File{pending}, nil
}

// Save writes the bundle and puts it in place.
func (f File) Save(contents Contents, secrets record.Secrets) error {
	if err := Write(f.pending, contents, secrets); err != nil {
		return err
	}
	return f.pending.CloseAtomicallyReplace()
}

// Close removes what was written, unless it was saved.
func (f File) Close() error { return f.pending.Cleanup() }

func isBundle(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	manifest, _, _ := readMembers(file)
	return manifest != nil
}
