package upstream

import (
	"bytes"
	"net/http"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/furrow-dev/furrow/e2e/internal/faults"
)

type index struct {
	APIVersion string                `yaml:"apiVersion"`
	Entries    map[string][]metadata `yaml:"entries"`
}

func (s *server) serveCharts(w http.ResponseWriter, r *http.Request, address string) {
	s.log.Request("chart-fetch", "https://"+withoutPort(r.Host)+r.URL.Path, origin(r))
	i := slices.IndexFunc(s.charts, func(c packedChart) bool {
		return (address == c.indexURL || address == c.archiveURL) && s.current(c)
	})
	switch {
	case i < 0:
		http.NotFound(w, r)
	case s.faults.Has(faults.ChartRepositoryDown, s.charts[i].entry.Name):
		http.Error(w, http.StatusText(http.StatusServiceUnavailable), http.StatusServiceUnavailable)
	case address == s.charts[i].indexURL:
		s.serveIndex(w, r, address)
	case s.withdrawn(s.charts[i]):
		http.NotFound(w, r)
	default:
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(s.charts[i].archive))
	}
}

// current reports whether this is the copy of its version that the faults call for.
func (s *server) current(c packedChart) bool {
	for _, fault := range []faults.Name{faults.ChartSchemaRefuses, faults.ChartTooNew} {
		if c.pinned && s.faults.Has(fault, c.entry.Name) {
			return c.fault == fault
		}
	}
	return c.fault == ""
}

func (s *server) withdrawn(c packedChart) bool {
	return s.faults.Has(faults.ChartMissing, c.entry.Name) || c.pinned && s.faults.Has(faults.ChartVersionMissing, c.entry.Name)
}

func (s *server) serveIndex(w http.ResponseWriter, r *http.Request, address string) {
	listed := index{APIVersion: "v1", Entries: map[string][]metadata{}}
	for _, c := range s.charts {
		if c.indexURL == address && s.current(c) && !s.withdrawn(c) {
			if withoutPort(r.Host) == Mirror {
				c.entry.URLs = []string{strings.Replace(c.archiveURL, "https://", "https://"+Mirror+"/", 1)}
			}
			listed.Entries[c.entry.Name] = append(listed.Entries[c.entry.Name], c.entry)
		}
	}
	data, err := yaml.Marshal(listed)
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	http.ServeContent(w, r, "index.yaml", time.Time{}, bytes.NewReader(data))
}
