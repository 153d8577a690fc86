package addons

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"helm.sh/helm/v3/pkg/repo"
)

const maxDownload = 128 << 20

// index is the little that is needed of a repository's index.yaml. Helm's own loader converts all of
// it to JSON, then validates and sorts every version of every chart.
type index struct {
	Entries map[string][]indexEntry `yaml:"entries"`
}

type indexEntry struct {
	Version string   `yaml:"version"`
	URLs    []string `yaml:"urls"`
	Digest  string   `yaml:"digest"`
}

// downloadIndexed gets a chart's archive from an HTTP chart repository.
func (s *chartStore) downloadIndexed(ctx context.Context, c Chart) ([]byte, error) {
	found, err := s.lookUp(ctx, c)
	if err != nil {
		return nil, err
	}
	location, err := repo.ResolveReferenceURL(c.Repository, found.URLs[0])
	if err != nil {
		return nil, permanent(ReasonUnavailable, "locate chart %s: %w", c, err)
	}
	if strings.HasPrefix(location, ociScheme) {
		return s.pullOCI(ctx, c, strings.TrimPrefix(location, ociScheme))
	}
	archive, err := s.get(ctx, location)
	if err != nil {
		return nil, unavailable(err, "chart %s is listed, but its archive cannot be had", c)
	}
	want := strings.TrimPrefix(found.Digest, "sha256:")
	if got := fmt.Sprintf("%x", sha256.Sum256(archive)); want != "" && !strings.EqualFold(got, want) {
		return nil, transient(ReasonUnavailable, "chart %s has digest %s, but the repository's index says %s", c, got, want)
	}
	return archive, nil
}

func (s *chartStore) lookUp(ctx context.Context, c Chart) (indexEntry, error) {
	location, err := repo.ResolveReferenceURL(c.Repository, "index.yaml")
	if err != nil {
		return indexEntry{}, permanent(ReasonUnavailable, "repository %s is not a URL: %w", c.Repository, err)
	}
	raw, err := s.get(ctx, location)
	if err != nil {
		return indexEntry{}, unavailable(err, "repository %s is unavailable", c.Repository)
	}
	var listing index
	if err := yaml.Unmarshal(raw, &listing); err != nil || listing.Entries == nil {
		// A proxy's or a captive portal's page, perhaps, so it may pass.
		return indexEntry{}, transient(ReasonUnavailable, "repository %s is unavailable: %s is not a chart index", c.Repository, location)
	}
	entries := listing.Entries[c.Name]
	if len(entries) == 0 {
		return indexEntry{}, permanent(ReasonUnavailable, "repository %s has no chart %s; it has %s",
			c.Repository, c.Name, some(slices.Sorted(maps.Keys(listing.Entries))))
	}
	var others []string
	for _, e := range entries {
		if sameVersion(e.Version, c.Version) && len(e.URLs) > 0 {
			return e, nil
		}
		others = append(others, e.Version)
	}
	return indexEntry{}, permanent(ReasonUnavailable, "chart %s in %s has no version %s; it has %s",
		c.Name, c.Repository, c.Version, some(others))
}

// some lists the first few names.
func some(names []string) string {
	const shown = 5
	switch {
	case len(names) == 0:
		return "none"
	case len(names) > shown:
		return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
	}
	return strings.Join(names, ", ")
}

var errNotFound = errors.New("404 Not Found")

// unavailable describes a failed download, which is permanent if the server says there is no such file.
func unavailable(cause error, format string, args ...any) error {
	return &Error{
		reason:    ReasonUnavailable,
		permanent: errors.Is(cause, errNotFound),
		err:       fmt.Errorf("%s: %w", fmt.Sprintf(format, args...), cause),
	}
}

func (s *chartStore) get(ctx context.Context, location string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, location, nil)
	if err != nil {
		return nil, err
	}
	response, err := (&http.Client{Transport: s.transport()}).Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	switch response.StatusCode {
	case http.StatusOK:
		return readBounded(response.Body)
	case http.StatusNotFound:
		return nil, fmt.Errorf("get %s: %w", request.URL.Redacted(), errNotFound)
	default:
		return nil, fmt.Errorf("get %s: %s", request.URL.Redacted(), response.Status)
	}
}

func readBounded(body io.Reader) ([]byte, error) {
	content, err := io.ReadAll(io.LimitReader(body, maxDownload+1))
	if len(content) > maxDownload {
		return nil, fmt.Errorf("the download is over %d MiB", maxDownload>>20)
	}
	return content, err
}
