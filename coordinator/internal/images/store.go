package images

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/renameio/v2"
)

// The store's directories. Blobs and manifests are named by their SHA-256.
const (
	blobsDir     = "blobs"
	manifestsDir = "manifests"
	builtDir     = "built" // which image each binary became
	partialDir   = "partial"
)

// abandonedAfter is when a partial file is taken to be left from a process that died.
const abandonedAfter = time.Hour

// Store keeps images on disk. A file appears whole or not at all, and a manifest only after its blobs.
// It is safe for concurrent use.
type Store struct {
	dir string
	// adding is held shared while an image is added, so that Prune cannot take the blobs of a manifest
	// that is still to come.
	adding sync.RWMutex
}

// Open returns the store in a directory, which it creates if need be.
func Open(dir string) (*Store, error) {
	for _, sub := range []string{blobsDir, manifestsDir, builtDir, partialDir} {
		if err := os.MkdirAll(filepath.Join(dir, sub), 0o700); err != nil {
			return nil, fmt.Errorf("open the image store: %w", err)
		}
	}
	return &Store{dir: dir}, nil
}

// Has reports whether the image with that digest is here, with all its blobs.
func (s *Store) Has(digest string) bool {
	_, manifest, err := s.manifest(digest)
	if err != nil {
		return false
	}
	for _, blob := range blobsOf(manifest) {
		if !s.hasBlob(blob) {
			return false
		}
	}
	return true
}

// Prune removes every image but those with the given digests. It skips empty and absent ones.
func (s *Store) Prune(keep ...string) error {
	s.adding.Lock()
	defer s.adding.Unlock()
	kept := map[string]bool{}
	for _, digest := range keep {
		if digest == "" {
			continue
		}
		raw, manifest, err := s.manifest(digest)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return fmt.Errorf("prune images: %w", err)
		}
		kept[hashOf(raw).Hex] = true
		for _, blob := range blobsOf(manifest) {
			kept[blob.Digest.Hex] = true
		}
	}
	unused := func(path string) bool { return !kept[filepath.Base(path)] }
	err := errors.Join(
		s.sweep(manifestsDir, unused),
		s.sweep(blobsDir, unused),
		s.sweep(builtDir, func(path string) bool {
			digest, err := os.ReadFile(path)
			return err == nil && !s.Has(string(digest))
		}),
		s.sweep(partialDir, func(path string) bool {
			info, err := os.Stat(path)
			return err == nil && time.Since(info.ModTime()) > abandonedAfter
		}),
	)
	if err != nil {
		return fmt.Errorf("prune images: %w", err)
	}
	return nil
}

func (s *Store) sweep(sub string, remove func(path string) bool) error {
	entries, err := os.ReadDir(filepath.Join(s.dir, sub))
	for _, entry := range entries {
		if path := filepath.Join(s.dir, sub, entry.Name()); remove(path) {
			err = errors.Join(err, os.RemoveAll(path))
		}
	}
	return err
}

func (s *Store) path(sub string, hash v1.Hash) string { return filepath.Join(s.dir, sub, hash.Hex) }

func (s *Store) hasBlob(blob v1.Descriptor) bool {
	info, err := os.Stat(s.path(blobsDir, blob.Digest))
	return err == nil && info.Size() == blob.Size
}

func (s *Store) manifest(digest string) ([]byte, *v1.Manifest, error) {
	hash, err := parseDigest(digest)
	if err != nil {
		return nil, nil, err
	}
	raw, err := os.ReadFile(s.path(manifestsDir, hash))
	if err != nil {
		return nil, nil, err
	}
	manifest, err := parseManifest(raw, hash)
	return raw, manifest, err
}

// put stores what write writes, under its hash. With want set, other content is refused.
func (s *Store) put(sub string, want *v1.Hash, write func(io.Writer) error) (v1.Descriptor, error) {
	file, err := os.CreateTemp(filepath.Join(s.dir, partialDir), "")
	if err != nil {
		return v1.Descriptor{}, err
	}
	defer os.Remove(file.Name())
	defer file.Close()
	sum := sha256.New()
	if err := write(io.MultiWriter(file, sum)); err != nil {
		return v1.Descriptor{}, err
	}
	hash := sha256Hash(sum.Sum(nil))
	if want != nil && hash != *want {
		return v1.Descriptor{}, fmt.Errorf("the content of %s has digest %s", want, hash)
	}
	size, err := file.Seek(0, io.SeekCurrent)
	if err = errors.Join(err, file.Sync()); err != nil {
		return v1.Descriptor{}, err
	}
	return v1.Descriptor{Digest: hash, Size: size}, os.Rename(file.Name(), s.path(sub, hash))
}

func (s *Store) putBytes(sub string, content []byte) (v1.Descriptor, error) {
	return s.put(sub, nil, func(w io.Writer) error {
		_, err := w.Write(content)
		return err
	})
}

// built returns the image that a binary became, if it is still here.
func (s *Store) built(key string) (digest string, ok bool) {
	content, err := os.ReadFile(filepath.Join(s.dir, builtDir, key))
	return string(content), err == nil && s.Has(string(content))
}

func (s *Store) rememberBuilt(key, digest string) error {
	return renameio.WriteFile(filepath.Join(s.dir, builtDir, key), []byte(digest), 0o600,
		renameio.WithTempDir(filepath.Join(s.dir, partialDir)))
}

func parseDigest(digest string) (v1.Hash, error) {
	hash, err := v1.NewHash(digest)
	if err != nil || hash.Algorithm != "sha256" {
		return v1.Hash{}, fmt.Errorf("%q is not a digest: want sha256: and 64 hex digits", digest)
	}
	return hash, nil
}

func parseManifest(raw []byte, want v1.Hash) (*v1.Manifest, error) {
	if got := hashOf(raw); got != want {
		return nil, fmt.Errorf("the content of manifest %s has digest %s", want, got)
	}
	manifest, err := v1.ParseManifest(bytes.NewReader(raw))
	if err != nil {
		return nil, fmt.Errorf("read manifest %s: %w", want, err)
	}
	if !manifest.MediaType.IsImage() {
		return nil, fmt.Errorf("manifest %s is a %q, not a single image", want, manifest.MediaType)
	}
	return manifest, nil
}

func blobsOf(manifest *v1.Manifest) []v1.Descriptor {
	return append([]v1.Descriptor{manifest.Config}, manifest.Layers...)
}

func hashOf(content []byte) v1.Hash {
	sum := sha256.Sum256(content)
	return sha256Hash(sum[:])
}

func sha256Hash(sum []byte) v1.Hash {
	return v1.Hash{Algorithm: "sha256", Hex: hex.EncodeToString(sum)}
}
