package gitops

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/renameio/v2"
)

// Destination says where an export goes.
type Destination struct {
	// Dir is for Git. SecretsFile is not, and is needed only if some value is secret.
	Dir, SecretsFile string
	// Replace allows a file that differs to be overwritten.
	Replace bool
}

// HasSecrets reports whether any value is kept out of the files for Git.
func (e Export) HasSecrets() bool { return len(e.secrets) > 0 }

// Write writes nothing if it refuses any file, and removes none.
func (e Export) Write(to Destination) error {
	contents := map[string][]byte{}
	for name, content := range e.files {
		contents[filepath.Join(to.Dir, name)] = content
	}
	if e.HasSecrets() {
		if err := e.checkSecretsFile(to); err != nil {
			return err
		}
		contents[to.SecretsFile] = e.secrets
	}
	paths := slices.Sorted(maps.Keys(contents))
	var differing []string
	for _, path := range paths {
		if old, err := os.ReadFile(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return InputError(err.Error() + ": give another path")
		} else if err == nil && !bytes.Equal(old, contents[path]) {
			differing = append(differing, path)
		}
	}
	if len(differing) > 0 && !to.Replace {
		return InputError(fmt.Sprintf("nothing was written, since it would change %s: give another --dir, or --force to overwrite", strings.Join(differing, ", ")))
	}
	for _, path := range paths {
		mode := fs.FileMode(0o644)
		if path == to.SecretsFile {
			mode = 0o600
			_ = os.Chmod(path, mode) // a file that exists passes its mode on
		}
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			return InputError(err.Error() + ": give another path")
		}
		if err := renameio.WriteFile(path, contents[path], mode); err != nil {
			return fmt.Errorf("write %s: %w", path, err)
		}
	}
	return nil
}

func (e Export) checkSecretsFile(to Destination) error {
	if to.SecretsFile == "" {
		var names []string
		for _, release := range e.Releases {
			if len(release.SecretValues) > 0 {
				names = append(names, fmt.Sprintf("%s (%s)", release.Name, strings.Join(release.SecretValues, ", ")))
			}
		}
		return InputError("some values are secret, and must not go to Git: " + strings.Join(names, ", ") + ". Name a file for them with --secrets FILE")
	}
	repository := workTree(realPath(to.Dir))
	if inside, err := filepath.Rel(repository, realPath(to.SecretsFile)); err == nil && filepath.IsLocal(inside) {
		return InputError(fmt.Sprintf("--secrets %s is inside %s, which goes to Git: give a path outside it", to.SecretsFile, repository))
	}
	return nil
}

// workTree is the Git work tree that holds dir, or else dir.
func workTree(dir string) string {
	for at := dir; at != filepath.Dir(at); at = filepath.Dir(at) {
		if _, err := os.Stat(filepath.Join(at, ".git")); err == nil {
			return at
		}
	}
	return dir
}

// realPath follows the links in as much of the path as exists.
func realPath(path string) string {
	if absolute, err := filepath.Abs(path); err == nil {
		path = absolute
	}
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	if parent := filepath.Dir(path); parent != path {
		return filepath.Join(realPath(parent), filepath.Base(path))
	}
	return path
}
