package images

import (
	"encoding/json"
	"net/http"
	"net/netip"
	"os"
	"time"

	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// Handler serves the store as a read-only registry that knows images by digest only. If pulled is not
// nil it is told of each request for a manifest or blob that is here, from any goroutine.
func (s *Store) Handler(pulled func(from netip.Addr)) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /v2/{$}", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write([]byte("{}"))
	})
	mux.Handle("GET /v2/{name}/manifests/{digest}",
		content{s, manifestsDir, types.OCIManifestSchema1, transport.ManifestUnknownErrorCode, pulled})
	mux.Handle("GET /v2/{name}/blobs/{digest}",
		content{s, blobsDir, "application/octet-stream", transport.BlobUnknownErrorCode, pulled})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Docker-Distribution-API-Version", "registry/2.0")
		if r.Method != http.MethodGet && r.Method != http.MethodHead {
			w.Header().Set("Allow", "GET, HEAD")
			refuse(w, http.StatusMethodNotAllowed, transport.UnsupportedErrorCode, "this registry is read-only")
			return
		}
		mux.ServeHTTP(w, r)
	})
}

// content serves one of the store's directories.
type content struct {
	store     *Store
	dir       string
	mediaType types.MediaType
	unknown   transport.ErrorCode
	pulled    func(netip.Addr)
}

func (c content) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	// containerd tells a mirror in ns which registry it stands for.
	name, registry := r.PathValue("name"), r.URL.Query().Get("ns")
	if (name != Agent && name != Coordinator) || (registry != "" && registry != Host) {
		refuse(w, http.StatusNotFound, transport.NameUnknownErrorCode, "this registry has only Furrow's own images")
		return
	}
	hash, err := parseDigest(r.PathValue("digest"))
	if err != nil {
		refuse(w, http.StatusNotFound, c.unknown, "this registry has no tags: ask by digest")
		return
	}
	file, err := os.Open(c.store.path(c.dir, hash))
	if os.IsNotExist(err) {
		refuse(w, http.StatusNotFound, c.unknown, hash.String()+" is not here")
		return
	} else if err != nil {
		refuse(w, http.StatusInternalServerError, transport.UnknownErrorCode, hash.String()+" cannot be read")
		return
	}
	defer file.Close()
	if from, err := netip.ParseAddrPort(r.RemoteAddr); err == nil && c.pulled != nil {
		c.pulled(from.Addr().Unmap())
	}
	w.Header().Set("Content-Type", string(c.mediaType))
	w.Header().Set("Docker-Content-Digest", hash.String())
	w.Header().Set("ETag", `"`+hash.String()+`"`)
	http.ServeContent(w, r, "", time.Time{}, file)
}

func refuse(w http.ResponseWriter, status int, code transport.ErrorCode, message string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(struct {
		Errors []transport.Diagnostic `json:"errors"`
	}{[]transport.Diagnostic{{Code: code, Message: message}}})
}
