package images

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/partial"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// Push uploads an image over TLS to a registry, written HOST[:PORT][/PATH], so that Reference names it
// there. It is also tagged with the start of its digest, as registries may discard untagged images.
func (s *Store) Push(ctx context.Context, registry, name, digest string) error {
	return s.push(ctx, remote.DefaultTransport, registry, name, digest)
}

func (s *Store) push(ctx context.Context, base http.RoundTripper, registry, imageName, digest string) (err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("push image %s to %s: %w", imageName, registry, err)
		}
	}()
	// Strict parsing keeps a mistyped host from being taken for a user on Docker Hub.
	repository, err := name.NewRepository(strings.TrimSuffix(registry, "/")+"/"+imageName, name.StrictValidation)
	if err != nil || strings.Contains(registry, "://") {
		return errors.New("write the registry as HOST[:PORT][/PATH] in lower case, such as registry.example.com/furrow")
	}
	raw, manifest, err := s.manifest(digest)
	if err != nil || !s.Has(digest) {
		return fmt.Errorf("%s is not in the image store", digest)
	}
	image, err := partial.CompressedToImage(storedImage{s, raw, manifest})
	if err != nil {
		return err
	}
	login, err := findLogin(repository)
	if err != nil {
		return err
	}
	err = remote.Write(repository.Tag(hashOf(raw).Hex[:12]), image,
		remote.WithContext(ctx), remote.WithAuth(login.authenticator), remote.WithTransport(tlsOnly{base}))
	if refusal, ok := errors.AsType[*transport.Error](err); ok &&
		(refusal.StatusCode == http.StatusUnauthorized || refusal.StatusCode == http.StatusForbidden) {
		return fmt.Errorf("%w; %s", err, login.advice)
	}
	return err
}

// tlsOnly stops the registry client from falling back to plain HTTP, as it does for private addresses.
type tlsOnly struct{ http.RoundTripper }

func (t tlsOnly) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.URL.Scheme != "https" {
		if r.Body != nil {
			r.Body.Close()
		}
		return nil, errors.New("plain HTTP is not used: the registry needs a certificate that this machine and the nodes trust")
	}
	return t.RoundTripper.RoundTrip(r)
}

// storedImage shows an image in the store to the registry client.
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
