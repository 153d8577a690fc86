package images

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

const (
	maxManifestBytes = 4 << 20
	connectTimeout   = 5 * time.Second
	// stallTimeout bounds silence and not the whole transfer, which may be slow over a VPN.
	stallTimeout = 30 * time.Second
)

// Copy fetches an image, unless it is here, from the first endpoint that gives it intact. Endpoints are
// https URLs of other stores' Handlers, dialled directly; ca is the PEM root of their certificates.
func (s *Store) Copy(ctx context.Context, endpoints []string, ca []byte, name, digest string) error {
	if err := s.copy(ctx, endpoints, ca, name, digest); err != nil {
		return fmt.Errorf("copy image %s@%s: %w", name, digest, err)
	}
	return nil
}

func (s *Store) copy(ctx context.Context, endpoints []string, ca []byte, name, digest string) error {
	hash, err := parseDigest(digest)
	if err != nil || s.Has(digest) {
		return err
	}
	if len(endpoints) == 0 {
		return errors.New("no endpoint serves it")
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(ca) {
		return errors.New("the endpoints' CA is not a PEM certificate")
	}
	client := &http.Client{Transport: &http.Transport{
		DialContext:         (&net.Dialer{Timeout: connectTimeout}).DialContext,
		TLSHandshakeTimeout: connectTimeout,
		TLSClientConfig:     &tls.Config{RootCAs: roots},
	}}
	defer client.CloseIdleConnections()
	s.adding.RLock()
	defer s.adding.RUnlock()
	var failures []error
	for _, endpoint := range endpoints {
		err := s.copyFrom(ctx, source{client, strings.TrimSuffix(endpoint, "/") + "/v2/" + name}, hash)
		if err == nil {
			return nil
		}
		failures = append(failures, fmt.Errorf("from %s: %w", endpoint, err))
	}
	return errors.Join(failures...)
}

func (s *Store) copyFrom(ctx context.Context, from source, hash v1.Hash) error {
	var text strings.Builder
	if err := from.get(ctx, "/manifests/"+hash.String(), maxManifestBytes, &text); err != nil {
		return err
	}
	raw := []byte(text.String())
	manifest, err := parseManifest(raw, hash)
	if err != nil {
		return err
	}
	for _, blob := range blobsOf(manifest) {
		if s.hasBlob(blob) {
			continue
		}
		_, err := s.put(blobsDir, &blob.Digest, func(w io.Writer) error {
			return from.get(ctx, "/blobs/"+blob.Digest.String(), blob.Size, w)
		})
		if err != nil {
			return err
		}
	}
	_, err = s.putBytes(manifestsDir, raw)
	return err
}

// source is one repository of another store.
type source struct {
	client *http.Client
	url    string
}

// get writes at most limit bytes of what is at a path.
func (s source) get(ctx context.Context, path string, limit int64, w io.Writer) error {
	if !strings.HasPrefix(s.url, "https://") {
		return errors.New("it is not an https URL")
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watchdog := time.AfterFunc(stallTimeout, func() { cancel(fmt.Errorf("no data for %s", stallTimeout)) })
	defer watchdog.Stop()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, s.url+path, nil)
	if err != nil {
		return err
	}
	request.Header.Set("Accept", string(types.OCIManifestSchema1)+", */*")
	response, err := s.client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("get %s: %s", path, response.Status)
	}
	_, err = io.Copy(io.MultiWriter(w, progress{watchdog}), io.LimitReader(response.Body, limit))
	return err
}

// progress puts off a watchdog at each write.
type progress struct{ watchdog *time.Timer }

func (p progress) Write(b []byte) (int, error) {
	p.watchdog.Reset(stallTimeout)
	return len(b), nil
}
