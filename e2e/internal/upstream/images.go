package upstream

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

const (
	addonFile = "furrow-lab-addon"
	fluxDir   = "flux/"
)

// blob is a manifest, a config or the layer.
type blob struct {
	v1.Descriptor
	data []byte
	// delay comes before the blob is served. Only configs have one: a node fetches each image's config
	// once, whereas it has the shared layer after its first pull.
	delay time.Duration
}

// imageStore builds each image when it is first asked for, around uncompressed layers that images share.
type imageStore struct {
	env   []string
	layer blob
	// fluxLayer is a second one, for the images that need Helm and client-go. It is large, so it waits to be asked for.
	fluxLayer func() (blob, error)

	mu    sync.Mutex
	blobs map[string]blob
}

func newImageStore(options Options, env []string) (*imageStore, error) {
	// nft, which Cilium's stand-in runs, looks protocols up by name.
	layer, err := packLayer(addonFile, options.Addon, map[string][]byte{"etc/protocols": []byte("icmp 1\ntcp 6\nudp 17\nsctp 132\n")})
	if err != nil {
		return nil, fmt.Errorf("pack image layer: %w", err)
	}
	store := &imageStore{env: append(env, "PATH=/"), blobs: map[string]blob{}}
	store.layer = store.put(types.OCIUncompressedLayer, layer, 0)
	store.fluxLayer = sync.OnceValues(func() (blob, error) {
		layer, err := packFluxLayer(options)
		return store.put(types.OCIUncompressedLayer, layer, 0), err
	})
	return store, nil
}

func packFluxLayer(options Options) ([]byte, error) {
	program, err := os.ReadFile(options.FluxFile)
	files := map[string][]byte{"etc/ssl/certs/ca-certificates.crt": options.Authority.CertPEM}
	for _, d := range fluxDefinitions() {
		data, readErr := d.read(options.CRDDir)
		files[fluxDir+d.file()], err = data, errors.Join(err, readErr)
	}
	if err != nil {
		return nil, fmt.Errorf("pack Flux's layer: %w", err)
	}
	return packLayer(fluxDir+"furrow-lab-flux", program, files)
}

// packLayer holds a binary, a link to it for each program in its directory, and some other files.
func packLayer(name string, binary []byte, files map[string][]byte) ([]byte, error) {
	var buffer bytes.Buffer
	archive := tar.NewWriter(&buffer)
	if err := addFile(archive, name, 0o755, binary); err != nil {
		return nil, err
	}
	for _, file := range slices.Sorted(maps.Keys(files)) {
		if err := addFile(archive, file, 0o644, files[file]); err != nil {
			return nil, err
		}
	}
	var programs []string
	for _, img := range images() {
		if path.Dir(img.program) == path.Dir(name) {
			programs = append(programs, img.program)
		}
	}
	slices.Sort(programs)
	for _, program := range slices.Compact(programs) {
		if err := archive.WriteHeader(&tar.Header{Typeflag: tar.TypeSymlink, Name: program, Linkname: path.Base(name), Mode: 0o777}); err != nil {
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
	layers, digests := []v1.Descriptor{s.layer.Descriptor}, []v1.Hash{s.layer.Digest}
	if strings.HasPrefix(img.program, fluxDir) {
		flux, err := s.fluxLayer()
		if err != nil {
			return blob{}, err
		}
		layers, digests = append(layers, flux.Descriptor), append(digests, flux.Digest)
	}
	config, err := json.Marshal(v1.ConfigFile{
		OS: "linux", Architecture: runtime.GOARCH,
		RootFS: v1.RootFS{Type: "layers", DiffIDs: digests},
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
		Layers: layers,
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
