package upstream

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/furrow-dev/furrow/e2e/internal/faults"
)

// serveOCIChart answers for a chart's tags, and its manifests by tag. It returns false for any other request.
func (s *server) serveOCIChart(w http.ResponseWriter, r *http.Request, registry string, p pull) bool {
	name, listing := strings.CutSuffix(strings.TrimPrefix(r.URL.Path, "/v2"), "/tags/list")
	if listing {
		p.repository = registry + name
	} else if !p.manifest || strings.HasPrefix(p.reference, "sha256:") {
		return false
	}
	repository := originOf(p.repository)
	versions := slices.DeleteFunc(slices.Clone(s.charts), func(c packedChart) bool { return c.repository != repository || !s.current(c) })
	if len(versions) == 0 {
		return false
	}
	s.log.Request("chart-fetch", strings.TrimSuffix("oci://"+p.repository+":"+p.reference, ":"), origin(r))
	down := s.faults.Has(faults.ChartRepositoryDown, versions[0].entry.Name)
	versions = slices.DeleteFunc(versions, s.withdrawn)
	i := slices.IndexFunc(versions, func(c packedChart) bool { return c.entry.Version == p.reference })
	switch {
	case s.failPull(w, r, p):
	case down:
		registryError(w, http.StatusServiceUnavailable, "UNAVAILABLE", "service unavailable")
	case listing:
		tags := []string{}
		for _, c := range versions {
			tags = append(tags, c.entry.Version)
		}
		_ = json.NewEncoder(w).Encode(map[string][]string{"tags": tags}) // the client reports a failed write
	case i < 0:
		notInRegistry(w, p)
	default:
		p.reference = s.images.putChart(versions[i]).Digest.String()
		s.servePull(w, r, p)
	}
	return true
}

// putChart stores a chart as Helm pushes one, and returns its manifest.
func (s *imageStore) putChart(c packedChart) blob {
	config, _ := json.Marshal(c.entry) // both types always encode
	manifest, _ := json.Marshal(v1.Manifest{
		SchemaVersion: 2, MediaType: types.OCIManifestSchema1,
		Config: s.put("application/vnd.cncf.helm.config.v1+json", config, 0).Descriptor,
		Layers: []v1.Descriptor{s.put("application/vnd.cncf.helm.chart.content.v1.tar+gzip", c.archive, 0).Descriptor},
	})
	return s.put(types.OCIManifestSchema1, manifest, 0)
}
