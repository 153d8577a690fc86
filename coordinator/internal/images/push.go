package images

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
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
	image, tag, err := s.image(digest)
	if err != nil {
		return err
	}
	login, err := findLogin(repository)
	if err != nil {
		return err
	}
	err = remote.Write(repository.Tag(tag), image,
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
