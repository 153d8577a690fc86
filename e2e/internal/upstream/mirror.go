package upstream

import (
	"net/http"
	"slices"
	"strings"

	"github.com/furrow-dev/furrow/e2e/internal/faults"
)

// Mirror is a site's own copy of every public image, chart and release file.
const Mirror = "mirror.lab.internal"

// serveMirror takes a registry from containerd's ns parameter, if there is one, and files as /HOST/PATH.
func (s *server) serveMirror(w http.ResponseWriter, r *http.Request) {
	switch registry := r.URL.Query().Get("ns"); {
	case !strings.HasPrefix(r.URL.Path+"/", "/v2/") && r.URL.Path != "/token":
		s.serveFile(w, r, strings.TrimPrefix(r.URL.Path, "/"))
	case registry != "" && !strings.HasPrefix(r.URL.Path, "/v2/"+registry+"/"):
		s.serveRegistry(w, r, Mirror+"/"+canonicalRegistry(registry))
	default:
		s.serveRegistry(w, r, Mirror)
	}
}

// originOf returns the repository that one in the mirror is a copy of, and any other as it is.
func originOf(repository string) string {
	name, mirrored := strings.CutPrefix(repository, Mirror+"/")
	if host, _, _ := strings.Cut(name, "/"); !mirrored || slices.Contains(registryHosts(), host) {
		return name
	}
	var known []string
	for _, img := range images() {
		known = append(known, img.repository)
	}
	for _, c := range charts() {
		known = append(known, strings.TrimPrefix(c.repository, "oci://")+"/"+c.name)
	}
	for _, pattern := range known {
		if host, rest, _ := strings.Cut(pattern, "/"); matches(rest, name) {
			return host + "/" + name
		}
	}
	return repository
}

// cutOff reports whether a host is public while the site has no internet, and logs the attempt.
func (s *server) cutOff(host string) bool {
	if !s.faults.Has(faults.NoInternet, "") || strings.HasSuffix(host, ".lab.internal") {
		return false
	}
	s.log.Condition("internet-refused", host, "")
	return true
}
