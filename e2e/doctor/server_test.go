// Package doctor_test runs furrow doctor against real API servers that hold upstream's CRDs.
package doctor_test

import (
	"cmp"
	"context"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"golang.org/x/sync/errgroup"
	"sigs.k8s.io/yaml"

	"github.com/furrow-dev/furrow/e2e/internal/harvester"
	"github.com/furrow-dev/furrow/e2e/internal/labtest"
	"github.com/furrow-dev/furrow/e2e/internal/programs"
)

const (
	admin = "admin"
	// prefix is the path under which Rancher serves a cluster.
	prefix = "/k8s/clusters/local"
)

// tools is what the tests run.
type tools struct{ furrow, apiServer, crds string }

func findTools(t *testing.T) tools {
	if testing.Short() {
		t.Skip("no API server is started with -short")
	}
	found := tools{
		furrow: filepath.Join(cmp.Or(os.Getenv("FURROW_BIN"), filepath.Join(labtest.Root(t), "bin")), "furrow"),
		crds:   labtest.CRDs(t),
	}
	_, err := os.Stat(found.furrow)
	if err != nil {
		err = fmt.Errorf("furrow is not built: run `make build`: %w", err)
	} else {
		found.apiServer, err = programs.Find("kube-apiserver")
	}
	if err != nil && os.Getenv("CI") == "true" {
		t.Fatal(err)
	} else if err != nil {
		t.Skip(err)
	}
	if _, err := os.Stat(filepath.Join(found.crds, "cluster-api")); err != nil {
		t.Skipf("upstream's CRDs are missing; FURROW_LAB_CRDS names their directory: %v", err)
	}
	return found
}

// server is a kube-apiserver with no controllers, behind a proxy like Rancher's: a token there is a user's
// name, and the API server's own RBAC decides. The proxy also answers for the kubelets.
type server struct {
	harvester.Bare
	etcd  *clientv3.Client
	front *httptest.Server
	kinds map[string]kind
	// stored is each object as it was last put there, or nil if it has been changed since.
	stored objects

	mu      sync.Mutex
	writes  []string
	kubelet map[string]string
	// beforeWrite, if set, runs once just before a write is passed on.
	beforeWrite func()
}

func startServer(t *testing.T, found tools) (*server, error) {
	ctx, cancel := context.WithCancel(context.Background())
	dir, running := t.TempDir(), new(sync.WaitGroup)
	t.Cleanup(func() {
		cancel()
		running.Wait()
	})
	bare, err := harvester.StartBare(ctx, harvester.Config{Dir: dir, LogDir: dir, APIServer: found.apiServer}, running)
	if err != nil {
		return nil, err
	}
	s := &server{Bare: bare, kinds: builtInKinds(), stored: objects{}}
	if s.etcd, err = clientv3.New(clientv3.Config{Endpoints: []string{bare.EtcdURL}}); err != nil {
		return nil, err
	}
	proxy := &httputil.ReverseProxy{
		Transport: bare.Admin.Transport, ErrorLog: log.New(io.Discard, "", 0),
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(bare.URL)
			r.Out.Header.Del("Authorization")
			if user := userOf(r.In); user != admin {
				r.Out.Header.Set("Impersonate-User", user)
			}
		},
	}
	s.front = httptest.NewUnstartedServer(http.StripPrefix(prefix, s.intercept(proxy)))
	s.front.EnableHTTP2, s.front.Config.ErrorLog = true, proxy.ErrorLog
	s.front.StartTLS()
	t.Cleanup(func() {
		s.front.Close()
		_ = s.etcd.Close()
	})
	return s, nil
}

func userOf(r *http.Request) string {
	return strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
}

func (s *server) intercept(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		answer, hook := s.kubelet[r.URL.Path], s.beforeWrite
		s.mu.Unlock()
		switch {
		case userOf(r) == "expired":
			http.Error(w, "Unauthorized", http.StatusUnauthorized)
		case userOf(r) == admin && strings.HasSuffix(r.URL.Path, "/proxy/stats/summary"):
			fmt.Fprint(w, cmp.Or(answer, `{"node":{"fs":{"usedBytes":32212254720,"capacityBytes":161061273600}}}`))
		case userOf(r) == admin && strings.HasSuffix(r.URL.Path, "/log"):
			fmt.Fprint(w, answer)
		case r.Method == http.MethodGet:
			next.ServeHTTP(w, r)
		default:
			if hook != nil {
				hook()
			}
			s.mu.Lock()
			s.writes, s.beforeWrite = append(s.writes, r.Method+" "+r.URL.Path), nil
			s.mu.Unlock()
			next.ServeHTTP(w, r)
		}
	})
}

func (s *server) written() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.writes)
}

func (s *server) kubeconfig(t *testing.T, user string) string {
	ca := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: s.front.Certificate().Raw})
	return writeKubeconfig(t, s.front.URL+prefix, ca, user)
}

func writeKubeconfig(t *testing.T, url string, ca []byte, user string) string {
	t.Helper()
	encoded, err := json.Marshal(ca)
	check(t, err)
	path := filepath.Join(t.TempDir(), "kubeconfig")
	check(t, os.WriteFile(path, fmt.Appendf(nil, `
clusters: [{name: site, cluster: {server: %q, certificate-authority-data: %s}}]
users: [{name: me, user: {token: %s}}]
contexts: [{name: site, context: {cluster: site, user: me}}]
current-context: site
`, url, encoded, user), 0o600))
	return path
}

// crd is the part of a CRD that says where its objects go.
type crd struct {
	Spec struct {
		Group    string
		Names    struct{ Kind, Plural string }
		Versions []struct {
			Name         string
			Storage      bool
			Subresources struct{ Status *struct{} }
		}
	}
}

// upstreamCRDs reads the files that match, such as harvester/*_volumes.
func upstreamCRDs(t *testing.T, dir string, patterns ...string) [][]byte {
	var all [][]byte
	for _, pattern := range patterns {
		files, err := filepath.Glob(filepath.Join(dir, pattern+".yaml"))
		if err != nil || len(files) == 0 {
			t.Fatalf("no CRD matches %s in %s (error: %v)", pattern, dir, err)
		}
		for _, file := range files {
			data, err := os.ReadFile(file)
			check(t, err)
			all = append(all, data)
		}
	}
	return all
}

// schemaless is a CRD for a kind, given as Kind plural group/version, whose upstream file is not at hand.
func schemaless(description string) []byte {
	f := strings.Fields(strings.Replace(description, "/", " ", 1))
	return fmt.Appendf(nil, `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[2]s.%[3]s}
spec:
  group: %[3]s
  scope: Namespaced
  names: {kind: %[1]s, plural: %[2]s}
  versions: [{name: %[4]s, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]
`, f[0], f[1], f[2], f[3])
}

func (s *server) install(t *testing.T, definitions [][]byte) {
	var group errgroup.Group
	added := make([]kind, len(definitions))
	for i, definition := range definitions {
		group.Go(func() (err error) {
			added[i], err = s.installOne(definition)
			return err
		})
	}
	check(t, group.Wait())
	for _, k := range added {
		if _, taken := s.kinds[k.name]; !taken {
			s.kinds[k.name] = k
		}
		s.kinds[k.name+"."+k.group] = k
		labtest.Eventually(t, 2*time.Minute, func() error {
			_, err := s.do(http.MethodGet, k.path(""), nil)
			return err
		})
	}
}

func (s *server) installOne(definition []byte) (kind, error) {
	data, err := yaml.YAMLToJSON(definition)
	if err != nil {
		return kind{}, err
	}
	var parsed crd
	if err := json.Unmarshal(data, &parsed); err != nil {
		return kind{}, err
	}
	k := kind{name: parsed.Spec.Names.Kind, plural: parsed.Spec.Names.Plural, group: parsed.Spec.Group, custom: true}
	for _, version := range parsed.Spec.Versions {
		if version.Storage {
			k.version, k.hasStatus = version.Name, version.Subresources.Status != nil
		}
	}
	_, err = s.do(http.MethodPost, "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", json.RawMessage(data))
	return k, err
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
