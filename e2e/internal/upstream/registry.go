package upstream

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/furrow-dev/furrow/e2e/internal/addons/control"
	"github.com/furrow-dev/furrow/e2e/internal/faults"
)

// pull is a request for a manifest or a blob.
type pull struct {
	repository string // with its registry
	manifest   bool
	reference  string
}

func parsePull(registry, path string) (pull, bool) {
	rest, _ := strings.CutPrefix(path, "/v2")
	if name, reference, ok := strings.Cut(rest, "/manifests/"); ok {
		return pull{repository: registry + name, manifest: true, reference: reference}, true
	}
	name, reference, ok := strings.Cut(rest, "/blobs/")
	return pull{repository: registry + name, reference: reference}, ok
}

// covers reports whether a fault's target is the repository, a prefix of it, or absent.
func covers(set faults.Set, name faults.Name, repository string) bool {
	return slices.ContainsFunc(set.Targets(name), func(target string) bool {
		return target == "" || strings.HasPrefix(repository+"/", target+"/")
	})
}

func (s *server) serveRegistry(w http.ResponseWriter, r *http.Request, registry string) {
	p, isPull := parsePull(registry, r.URL.Path)
	if s.serveOCIChart(w, r, registry, p) {
		return
	}
	reads := r.Method == http.MethodGet || r.Method == http.MethodHead
	// A pull by tag asks again by digest, and is logged once.
	repeated := reads && strings.HasPrefix(p.reference, "sha256:") && registry != WritableRegistry
	if p.manifest && !repeated {
		name := "image-push"
		if reads {
			name = "image-pull"
		}
		s.log.Request(name, p.repository+":"+p.reference, origin(r))
	}
	switch {
	case isPull && reads && s.failPull(w, r, p):
	case r.URL.Path == "/token":
		// Only a registry that wants credentials sends a client here, and it knows of none.
		registryError(w, http.StatusUnauthorized, "UNAUTHORIZED", "authentication required")
	case registry == WritableRegistry:
		s.writable.ServeHTTP(w, r)
	case !reads:
		registryError(w, http.StatusForbidden, "DENIED", "requested access to the resource is denied")
	case isPull:
		s.servePull(w, r, p)
	case strings.TrimSuffix(r.URL.Path, "/") == "/v2":
		w.Header().Set("Docker-Distribution-Api-Version", "registry/2.0")
	default:
		http.NotFound(w, r)
	}
}

// failPull answers as a fault has it, and returns false when none covers the pull.
func (s *server) failPull(w http.ResponseWriter, r *http.Request, p pull) bool {
	stalled := s.stall(r.Context(), p.repository)
	switch set := s.faults.Faults(); {
	case stalled != nil, covers(set, faults.PullBadCertificate, canonicalRegistry(withoutPort(r.Host))):
		// A connection from before the fault must not get round the new certificate.
		panic(http.ErrAbortHandler)
	case covers(set, faults.PullUnauthorized, p.repository):
		w.Header().Set("WWW-Authenticate", fmt.Sprintf(`Bearer realm="https://%s/token",service=%q`, r.Host, r.Host))
		registryError(w, http.StatusUnauthorized, "UNAUTHORIZED", "authentication required")
	case covers(set, faults.PullRateLimited, p.repository):
		registryError(w, http.StatusTooManyRequests, "TOOMANYREQUESTS", "pull rate limit reached")
	case covers(set, faults.PullNotFound, p.repository):
		notInRegistry(w, p)
	default:
		return false
	}
	s.log.Condition("image-pull-refused", p.repository, origin(r))
	return true
}

// stall waits for as long as pulls from a registry or repository hang.
func (s *server) stall(ctx context.Context, repository string) error {
	flowing := func(set faults.Set) bool { return !covers(set, faults.PullHangs, repository) }
	if flowing(s.faults.Faults()) {
		return nil
	}
	s.log.Condition("image-pull-stalled", repository, "")
	s.faults.Until(ctx, flowing)
	return ctx.Err()
}

func (s *server) servePull(w http.ResponseWriter, r *http.Request, p pull) {
	b, found := s.images.get(p.reference)
	p.repository = originOf(p.repository)
	if img, tagged := findImage(p.repository, p.reference); tagged && p.manifest {
		var err error
		if b, err = s.images.build(img, p.reference, s.delays.pull(img)); err != nil {
			registryError(w, http.StatusInternalServerError, "UNKNOWN", err.Error())
			return
		}
		found = true
	}
	if !found {
		notInRegistry(w, p)
		return
	}
	if r.Method == http.MethodGet && !control.Sleep(r.Context(), b.delay) {
		return
	}
	w.Header().Set("Content-Type", string(b.MediaType))
	w.Header().Set("Docker-Content-Digest", b.Digest.String())
	http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(b.data))
}

func notInRegistry(w http.ResponseWriter, p pull) {
	if p.manifest {
		registryError(w, http.StatusNotFound, "MANIFEST_UNKNOWN", "manifest unknown")
		return
	}
	registryError(w, http.StatusNotFound, "BLOB_UNKNOWN", "blob unknown to registry")
}

func registryError(w http.ResponseWriter, status int, code, message string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	fmt.Fprintf(w, `{"errors":[{"code":%q,"message":%q}]}`, code, message)
}
