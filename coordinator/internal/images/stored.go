package images

import (
	"fmt"
	"io"
	"os"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/partial"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// image returns a stored image, and the start of its digest as a tag.
func (s *Store) image(digest string) (image v1.Image, tag string, err error) {
	raw, manifest, err := s.manifest(digest)
	if err != nil || !s.Has(digest) {
		return nil, "", fmt.Errorf("%s is not in the image store", digest)
	}
	image, err = partial.CompressedToImage(storedImage{s, raw, manifest})
	return image, hashOf(raw).Hex[:12], err
}

// storedImage shows an image in the store to go-containerregistry.
type storedImage struct {
	store    *Store
	raw      []byte
	manifest *v1.Manifest
}

func (i storedImage) RawManifest() ([]byte, error)        { return i.raw, nil }
func (i storedImage) MediaType() (types.MediaType, error) { return i.manifest.MediaType, nil }

func (i storedImage) RawConfigFile() ([]byte, error) {
	return os.ReadFile(i.store.path(blobsDir, i.manifest.Config.Digest))
}

func (i storedImage) LayerByDigest(hash v1.Hash) (partial.CompressedLayer, error) {
	for _, blob := range blobsOf(i.manifest) {
		if blob.Digest == hash {
			return storedBlob{i.store.path(blobsDir, hash), blob}, nil
		}
	}
	return nil, fmt.Errorf("the image has no blob %s", hash)
}

type storedBlob struct {
	path string
	blob v1.Descriptor
}

func (b storedBlob) Digest() (v1.Hash, error)            { return b.blob.Digest, nil }
func (b storedBlob) Size() (int64, error)                { return b.blob.Size, nil }
func (b storedBlob) MediaType() (types.MediaType, error) { return b.blob.MediaType, nil }
func (b storedBlob) Compressed() (io.ReadCloser, error)  { return os.Open(b.path) }
