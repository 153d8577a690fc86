package upstream

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

const addonFile = "furrow-lab-addon"

// blob is a manifest, a config or the layer.
type blob struct {
	v1.Descriptor
	data []byte
	// delay comes before the blob is served. Only configs have one: a node fetches each image's config
	// once, whereas it has the shared layer after its first pull.
	delay time.Duration
}

// imageStore builds each image when it is first asked for, around one uncompressed layer.
type imageStore struct {
	env   []string
	layer blob

	mu    sync.Mutex
	blobs map[string]blob
}

func newImageStore(addon []byte, env []string) (*imageStore, error) {
	layer, err := packLayer(addon)
	if err != nil {
		return nil, fmt.Errorf("pack image layer: %w", err)
	}
	store := &imageStore{env: append(env, "PATH=/"), blobs: map[string]blob{}}
	store.layer = store.put(types.OCIUncompressedLayer, layer, 0)
	return store, nil
}

func packLayer(addon []byte) ([]byte, error) {
	var buffer bytes.Buffer
	archive := tar.NewWriter(&buffer)
	if err := addFile(archive, addonFile, 0o755, addon); err != nil {
		return nil, err
	}
	// nft, which Cilium's stand-in runs, looks protocols up by name.
	if err := addFile(archive, "etc/protocols", 0o644, []byte("icmp 1\ntcp 6\nudp 17\nsctp 132\n")); err != nil {
		return nil, err
	}
	var programs []string
	for _, img := range images() {
		programs = append(programs, img.program)
	}
	slices.Sort(programs)
	for _, program := range slices.Compact(programs) {
		if err := archive.WriteHeader(&tar.Header{Typeflag: tar.TypeSymlink, Name: program, Linkname: addonFile, Mode: 0o777}); err != nil {
			return nil, err
		}
	}
	err := archive.Close()
	return buffer.Bytes(), err
}

func addFile(archive *tar.Writer, name string, mode int64, data []byte) error {
	if err := archive.WriteHeader(&tar.Header{Name: name, Mode: mode, Size: int64(len(data))}); err != nil {
		return err
	}
	_, err := archive.Write(data)
	return err
}

// build returns the manifest of img at tag.
func (s *imageStore) build(img image, tag string, delay time.Duration) (blob, error) {
	config, err := json.Marshal(v1.ConfigFile{
		OS: "linux", Architecture: runtime.GOARCH,
		RootFS: v1.RootFS{Type: "layers", DiffIDs: []v1.Hash{s.layer.Digest}},
		Config: v1.Config{
			Entrypoint: []string{"/" + img.program}, User: img.user, Env: s.env,
			Labels: map[string]string{"org.opencontainers.image.ref.name": img.repository + ":" + tag},
		},
	})
	if err != nil {
		return blob{}, fmt.Errorf("encode config of %s: %w", img.repository, err)
	}
	manifest, err := json.Marshal(v1.Manifest{
		SchemaVersion: 2, MediaType: types.OCIManifestSchema1,
		Config: s.put(types.OCIConfigJSON, config, delay).Descriptor,
		Layers: []v1.Descriptor{s.layer.Descriptor},
	})
	if err != nil {
		return blob{}, fmt.Errorf("encode manifest of %s: %w", img.repository, err)
	}
	return s.put(types.OCIManifestSchema1, manifest, 0), nil
}

func (s *imageStore) put(mediaType types.MediaType, data []byte, delay time.Duration) blob {
	digest := v1.Hash{Algorithm: "sha256", Hex: sha256Hex(data)}
	b := blob{Descriptor: v1.Descriptor{MediaType: mediaType, Size: int64(len(data)), Digest: digest}, data: data, delay: delay}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.blobs[digest.String()] = b
	return b
}

func (s *imageStore) get(digest string) (blob, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	b, ok := s.blobs[digest]
	return b, ok
}

func sha256Hex(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}
