package addons

import (
	"context"
	"errors"
	"net/http"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
	"helm.sh/helm/v3/pkg/registry"
)

const ociScheme = "oci://"

// downloadOCI gets a chart's archive from a registry.
func (s *chartStore) downloadOCI(ctx context.Context, c Chart) ([]byte, error) {
	base := strings.TrimSuffix(strings.TrimPrefix(c.Repository, ociScheme), "/")
	// A tag cannot hold a plus sign, so Helm pushes it as an underscore.
	return s.pullOCI(ctx, c, base+"/"+c.Name+":"+strings.ReplaceAll(c.Version, "+", "_"))
}

// pullOCI pulls anonymously. Helm's own registry client takes no context, and reads the user's Docker
// configuration and runs its credential helpers.
func (s *chartStore) pullOCI(ctx context.Context, c Chart, location string) ([]byte, error) {
	reference, err := name.ParseReference(location)
	if err != nil {
		return nil, permanent(ReasonUnavailable, "locate chart %s: %w", c, err)
	}
	artifact, err := remote.Image(reference, remote.WithContext(ctx), remote.WithTransport(s.transport()))
	if err != nil {
		return nil, explainOCI(c, err)
	}
	layers, err := artifact.Layers()
	if err != nil {
		return nil, explainOCI(c, err)
	}
	for _, layer := range layers {
		kind, err := layer.MediaType()
		if err != nil || kind != registry.ChartLayerMediaType && kind != registry.LegacyChartLayerMediaType {
			continue
		}
		blob, err := layer.Compressed()
		if err != nil {
			return nil, explainOCI(c, err)
		}
		archive, err := readBounded(blob)
		if err := errors.Join(err, blob.Close()); err != nil {
			return nil, explainOCI(c, err)
		}
		return archive, nil
	}
	return nil, permanent(ReasonUnavailable, "%s is not a Helm chart", reference)
}

func explainOCI(c Chart, err error) error {
	if refusal, ok := errors.AsType[*transport.Error](err); ok {
		var code transport.ErrorCode
		if len(refusal.Errors) > 0 {
			code = refusal.Errors[0].Code
		}
		switch {
		case code == transport.ManifestUnknownErrorCode:
			return permanent(ReasonUnavailable, "chart %s in %s has no version %s: %w", c.Name, c.Repository, c.Version, err)
		// Public registries deny access to what does not exist.
		case code == transport.NameUnknownErrorCode, code == transport.DeniedErrorCode, refusal.StatusCode == http.StatusUnauthorized:
			return permanent(ReasonUnavailable, "repository %s has no chart %s that is public: %w", c.Repository, c.Name, err)
		}
	}
	return transient(ReasonUnavailable, "repository %s is unavailable: %w", c.Repository, err)
}
