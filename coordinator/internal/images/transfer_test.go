package images

import (
	"archive/tar"
	"bytes"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/validate"
)

func serve(t *testing.T, handler http.Handler) *httptest.Server {
	server := httptest.NewUnstartedServer(handler)
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(server.Close)
	return server
}

// pull fetches and validates an image with a registry client that shares nothing with the store.
func pull(t *testing.T, server *httptest.Server, reference string, options ...remote.Option) v1.Image {
	t.Helper()
	options = append(options, remote.WithTransport(server.Client().Transport))
	image := must(remote.Image(must(name.ParseReference(reference))(t), options...))(t)
	if err := validate.Image(image); err != nil {
		t.Fatal(err)
	}
	return image
}

func TestARegistryClientPullsTheBinary(t *testing.T) {
	s := newStore(t)
	digest := must(s.BuildCoordinator(Binaries{Arch: "amd64", Coordinator: write(t, filepath.Join(t.TempDir(), "any"), []byte("program"))}))(t)
	var from atomic.Value
	server := serve(t, s.Handler(func(address netip.Addr) { from.Store(address) }))

	image := pull(t, server, Reference(server.Listener.Addr().String(), Coordinator, digest))
	config := must(image.ConfigFile())(t)
	if !slices.Equal(config.Config.Entrypoint, []string{"/furrow"}) || config.Platform().String() != "linux/amd64" {
		t.Errorf("got entrypoint %v on %s", config.Config.Entrypoint, config.Platform())
	}
	files := mutate.Extract(image)
	defer files.Close()
	archive := tar.NewReader(files)
	header := must(archive.Next())(t)
	for header.Name != "furrow" {
		header = must(archive.Next())(t)
	}
	if content := must(io.ReadAll(archive))(t); string(content) != "program" || header.Mode != 0o755 {
		t.Errorf("got content %q with mode %o", content, header.Mode)
	}
	if got := from.Load(); got != netip.MustParseAddr("127.0.0.1") {
		t.Errorf("pulled was told %v", got)
	}
}

func TestHandlerAnswersAsAMirror(t *testing.T) {
	s := newStore(t)
	digest := buildAgent(t, s, "program")
	layer := layerPath(t, s, digest)
	manifest, blob := "/v2/furrow-agent/manifests/"+digest, "/v2/furrow-agent/blobs/sha256:"+filepath.Base(layer)
	for _, test := range []struct {
		method, path, byteRange string
		want                    int
		body                    []byte
	}{
		{method: "HEAD", path: manifest + "?ns=furrow.internal", want: 200},
		{method: "GET", path: blob + "?ns=furrow.internal", byteRange: "bytes=10-", want: 206, body: must(os.ReadFile(layer))(t)[10:]},
		{method: "GET", path: manifest + "?ns=docker.io", want: 404},
		{method: "GET", path: "/v2/other/manifests/" + digest, want: 404},
		{method: "GET", path: "/v2/furrow-agent/manifests/latest", want: 404},
		{method: "GET", path: "/v2/furrow-agent/blobs/" + hashOf(nil).String(), want: 404},
		{method: "GET", path: "/v2/furrow-agent/blobs/sha256:..%2Fmanifests%2F" + digest[7:], want: 404},
		{method: "DELETE", path: manifest, want: 405},
		{method: "POST", path: "/v2/furrow-agent/blobs/uploads/", want: 405},
	} {
		request, response, pulled := httptest.NewRequest(test.method, test.path, nil), httptest.NewRecorder(), false
		request.Header.Set("Range", test.byteRange)
		s.Handler(func(netip.Addr) { pulled = true }).ServeHTTP(response, request)
		if response.Code != test.want || pulled != (test.want < 300) || (test.body != nil && !bytes.Equal(response.Body.Bytes(), test.body)) {
			t.Errorf("%s %s: got %d, pulled %t, body %q; want %d", test.method, test.path, response.Code, pulled, response.Body, test.want)
		}
		if h := response.Header(); test.method == http.MethodHead && (h.Get("Docker-Content-Digest") != digest || h.Get("Content-Length") == "") {
			t.Errorf("HEAD gave headers %v", h)
		}
	}
}

func TestCopyTakesTheFirstIntactImage(t *testing.T) {
	good, damaged := newStore(t), newStore(t)
	digest := buildAgent(t, good, "program")
	layer := layerPath(t, damaged, buildAgent(t, damaged, "program"))
	write(t, layer, make([]byte, must(os.Stat(layer))(t).Size()))
	server := serve(t, good.Handler(nil))
	ca := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	bad := []string{serve(t, newStore(t).Handler(nil)).URL, serve(t, damaged.Handler(nil)).URL}

	s := newStore(t)
	err := s.Copy(t.Context(), bad, ca, Agent, digest)
	wantError(t, err, "404")
	wantError(t, err, "has digest")
	if s.Has(digest) || count(t, s, manifestsDir)+count(t, s, partialDir) > 0 {
		t.Fatal("a failed copy left a manifest or a partial file")
	}
	if err := s.Copy(t.Context(), append(bad, server.URL), ca, Agent, digest); err != nil {
		t.Fatal(err)
	}
	copied := serve(t, s.Handler(nil))
	pull(t, copied, Reference(copied.Listener.Addr().String(), Agent, digest))
}

// dockerConfig makes content the only registry login that the test can see.
func dockerConfig(t *testing.T, content string) {
	dir := t.TempDir()
	for _, variable := range []string{"DOCKER_CONFIG", "XDG_RUNTIME_DIR", "XDG_CONFIG_HOME"} {
		t.Setenv(variable, dir)
	}
	t.Setenv("REGISTRY_AUTH_FILE", "")
	t.Setenv("DOCKER_AUTH_CONFIG", "")
	write(t, filepath.Join(dir, "config.json"), []byte(content))
}

func TestPushUsesStoredLoginsAndRunsNoHelper(t *testing.T) {
	s := newStore(t)
	digest := buildAgent(t, s, "program")
	inner := registry.New(registry.Logger(log.New(io.Discard, "", 0)))
	server := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if user, password, _ := r.BasicAuth(); user != "user" || password != "word" {
			w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		inner.ServeHTTP(w, r)
	}))
	host := server.Listener.Addr().String()
	push := func() error { return s.push(t.Context(), server.Client().Transport, host+"/team", Agent, digest) }

	// No such helper exists, so an attempt to run it would fail the push.
	dockerConfig(t, `{"credsStore": "absent"}`)
	wantError(t, push(), `helper "absent", which Furrow does not run`)
	dockerConfig(t, fmt.Sprintf(`{"credsStore": "absent", "auths": {%q: {"auth": %q}}}`, host, base64.StdEncoding.EncodeToString([]byte("user:word"))))
	if err := push(); err != nil {
		t.Fatal(err)
	}
	pull(t, server, Reference(host+"/team", Agent, digest), remote.WithAuth(&authn.Basic{Username: "user", Password: "word"}))
}

func TestPushNeedsTrustedTLS(t *testing.T) {
	dockerConfig(t, "{}")
	s := newStore(t)
	digest := buildAgent(t, s, "program")
	reached := http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { t.Errorf("%s %s was sent", r.Method, r.URL) })
	plain := httptest.NewServer(reached)
	defer plain.Close()

	wantError(t, s.Push(t.Context(), plain.Listener.Addr().String(), Agent, digest), "plain HTTP is not used")
	wantError(t, s.Push(t.Context(), plain.URL, Agent, digest), "HOST[:PORT]")
	wantError(t, s.Push(t.Context(), serve(t, reached).Listener.Addr().String(), Agent, digest), "certificate")
}
