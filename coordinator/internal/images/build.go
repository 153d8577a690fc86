package images

import (
	"archive/tar"
	"bufio"
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/klauspost/compress/gzip"
)

// layout is part of the build cache's key. Raise it when the same binary would give another image.
const layout = 1

// BuildAgent stores the agent's image and returns its digest. The same binary gives the same digest.
func (s *Store) BuildAgent(b Binaries) (digest string, err error) {
	return s.build(Agent, b.Agent, b.Arch)
}

// BuildCoordinator is BuildAgent for the coordinator.
func (s *Store) BuildCoordinator(b Binaries) (digest string, err error) {
	return s.build(Coordinator, b.Coordinator, b.Arch)
}

func (s *Store) build(name, path, arch string) (digest string, err error) {
	defer func() {
		if err != nil {
			digest, err = "", fmt.Errorf("build the %s image: %w", name, err)
		}
	}()
	if arch == "" {
		return "", errors.New("its binary's architecture is not given")
	}
	s.adding.RLock()
	defer s.adding.RUnlock()
	binary, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer binary.Close()
	hash, size, err := v1.SHA256(binary)
	if err != nil {
		return "", err
	}
	key := fmt.Sprintf("%s-%s-%d-%s", name, arch, layout, hash.Hex)
	if digest, ok := s.built(key); ok {
		return digest, nil
	}
	if digest, err = s.putImage(name, arch, io.NewSectionReader(binary, 0, size)); err != nil {
		return "", err
	}
	return digest, s.rememberBuilt(key, digest)
}

func (s *Store) putImage(name, arch string, binary *io.SectionReader) (string, error) {
	uncompressed := sha256.New()
	layer, err := s.put(blobsDir, nil, func(w io.Writer) error {
		// The layer crosses a local network a few times, so speed matters more than size.
		buffered := bufio.NewWriterSize(w, 1<<20)
		compressor, err := gzip.NewWriterLevel(buffered, gzip.BestSpeed)
		if err != nil {
			return err
		}
		return cmp.Or(writeLayer(io.MultiWriter(compressor, uncompressed), name, binary), compressor.Close(), buffered.Flush())
	})
	if err != nil {
		return "", err
	}
	layer.MediaType = types.OCILayer
	config, err := s.putJSON(blobsDir, v1.ConfigFile{
		Architecture: arch,
		OS:           "linux",
		Created:      v1.Time{Time: time.Unix(0, 0).UTC()},
		RootFS:       v1.RootFS{Type: "layers", DiffIDs: []v1.Hash{sha256Hash(uncompressed.Sum(nil))}},
		Config:       v1.Config{Entrypoint: []string{"/" + name}},
	})
	if err != nil {
		return "", err
	}
	config.MediaType = types.OCIConfigJSON
	manifest, err := s.putJSON(manifestsDir, v1.Manifest{
		SchemaVersion: 2, MediaType: types.OCIManifestSchema1, Config: config, Layers: []v1.Descriptor{layer},
	})
	return manifest.Digest.String(), err
}

func (s *Store) putJSON(sub string, value any) (v1.Descriptor, error) {
	encoded, err := json.Marshal(value)
	if err != nil {
		return v1.Descriptor{}, err
	}
	return s.putBytes(sub, encoded)
}

// writeLayer writes the whole file system: the binary and /tmp, with nothing of this machine or moment.
func writeLayer(w io.Writer, name string, binary *io.SectionReader) error {
	archive, epoch := tar.NewWriter(w), time.Unix(0, 0)
	for _, header := range []*tar.Header{
		{Typeflag: tar.TypeDir, Name: "tmp/", Mode: 0o1777, ModTime: epoch},
		{Typeflag: tar.TypeReg, Name: name, Mode: 0o755, ModTime: epoch, Size: binary.Size()},
	} {
		if err := archive.WriteHeader(header); err != nil {
			return err
		}
	}
	if _, err := io.Copy(archive, binary); err != nil {
		return err
	}
	return archive.Close()
}
