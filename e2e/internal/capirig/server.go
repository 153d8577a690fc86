package capirig

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"github.com/furrow-dev/furrow/e2e/internal/harvester"
	"github.com/furrow-dev/furrow/e2e/internal/labtest"
)

// Object is an object of any kind.
type Object = unstructured.Unstructured

// Server is a kube-apiserver with no controllers. Its methods go straight to it, and furrow through a front.
type Server struct {
	// Name is source or target.
	Name       string
	Kubeconfig string

	t      testing.TB
	bare   harvester.Bare
	client dynamic.Interface

	mu sync.Mutex
	// latest holds each object as the last write left it, by ID.
	latest map[string]*Object
}

// ID names an object as "Kind namespace/name".
func ID(o *Object) string { return o.GetKind() + " " + o.GetNamespace() + "/" + o.GetName() }

func startServer(t testing.TB, name, apiServer, crds string) (*Server, error) {
	ctx, cancel := context.WithCancel(context.Background())
	dir, running := t.TempDir(), new(sync.WaitGroup)
	t.Cleanup(func() {
		cancel()
		running.Wait()
	})
	bare, err := harvester.StartBare(ctx, harvester.Config{Dir: dir, LogDir: dir, APIServer: apiServer}, running)
	if err != nil {
		return nil, err
	}
	s := &Server{Name: name, Kubeconfig: filepath.Join(dir, name+".yaml"), t: t, bare: bare, latest: map[string]*Object{}}
	if s.client, err = dynamic.NewForConfigAndClient(&rest.Config{Host: bare.URL.String(), QPS: -1, WarningHandler: rest.NoWarnings{}}, bare.Admin); err != nil {
		return nil, err
	}
	var installs errgroup.Group
	for _, k := range kinds() {
		installs.Go(func() error { return s.install(k, crds) })
	}
	return s, installs.Wait()
}

func (s *Server) install(k kind, crds string) error {
	if !k.custom() {
		return nil
	}
	definition, err := k.definition(crds)
	if err == nil {
		_, err = s.resource("CustomResourceDefinition", "").Create(context.Background(), definition, metav1.CreateOptions{})
	}
	return err
}

func (s *Server) awaitKinds() {
	for _, k := range kinds() {
		labtest.Eventually(s.t, time.Minute, func() error {
			_, err := s.resource(k.name, "").List(context.Background(), metav1.ListOptions{Limit: 1})
			return err
		})
	}
}

// serve puts a front before the server, which passes each write through around.
func (s *Server) serve(around func(s *Server, w Write, send func() *Object) error) {
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		status, answer, contentType := http.StatusBadGateway, []byte(nil), "application/json"
		send := func() *Object {
			request, _ := http.NewRequest(r.Method, s.bare.URL.String()+r.URL.RequestURI(), bytes.NewReader(body))
			request.Header = http.Header{"Content-Type": r.Header["Content-Type"], "Accept": {"application/json"}, "User-Agent": r.Header["User-Agent"]}
			response, err := s.bare.Admin.Do(request)
			if err != nil {
				return nil
			}
			defer response.Body.Close()
			status = response.StatusCode
			answer, _ = io.ReadAll(response.Body)
			var o Object
			if r.Method == http.MethodGet || status >= http.StatusMultipleChoices || o.UnmarshalJSON(answer) != nil {
				return nil
			}
			return &o
		}
		if r.Method == http.MethodGet {
			send()
		} else if err := around(s, Write{Side: s.Name, Method: r.Method, Path: r.URL.Path, Body: string(body)}, send); err != nil {
			status = http.StatusForbidden
			answer, _ = json.Marshal(metav1.Status{
				TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Status"}, Status: metav1.StatusFailure, Code: http.StatusForbidden, Message: err.Error(),
			})
		}
		w.Header().Set("Content-Type", contentType)
		w.WriteHeader(status)
		_, _ = w.Write(answer)
	}))
	s.t.Cleanup(front.Close)
	s.check(os.WriteFile(s.Kubeconfig, KubeconfigFor(front.URL), 0o600))
}

// KubeconfigFor is a kubeconfig without credentials.
func KubeconfigFor(url string) []byte {
	return fmt.Appendf(nil, "clusters: [{name: c, cluster: {server: %q}}]\ncontexts: [{name: c, context: {cluster: c}}]\ncurrent-context: c\n", url)
}

func (s *Server) check(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Errorf("%s: %v", s.Name, err)
	}
}

func (s *Server) resource(kindName, namespace string) dynamic.ResourceInterface {
	return s.client.Resource(kindNamed(kindName).resource).Namespace(namespace)
}

func (s *Server) locate(id string) (dynamic.ResourceInterface, string) {
	kindName, key, _ := strings.Cut(id, " ")
	namespace, name, _ := strings.Cut(key, "/")
	return s.resource(kindName, namespace), name
}

// Get returns nil for an object that does not exist.
func (s *Server) Get(id string) *Object {
	resource, name := s.locate(id)
	o, err := resource.Get(context.Background(), name, metav1.GetOptions{})
	if err != nil {
		return nil
	}
	return o
}

// Patch applies a merge patch, given as YAML, to the object or its subresource.
func (s *Server) Patch(id, patch string, subresource ...string) {
	s.t.Helper()
	data, err := yaml.YAMLToJSON([]byte(patch))
	s.check(err)
	resource, name := s.locate(id)
	o, err := resource.Patch(context.Background(), name, types.MergePatchType, data, metav1.PatchOptions{}, subresource...)
	s.check(err)
	s.note(o)
}

// Delete removes an object, whatever its finalizers.
func (s *Server) Delete(id string) {
	s.t.Helper()
	s.Patch(id, "metadata: {finalizers: null}")
	resource, name := s.locate(id)
	s.check(resource.Delete(context.Background(), name, metav1.DeleteOptions{}))
	s.forget(id)
}

// Apply creates the objects of a YAML list, with their status. An owner needs only its kind and name.
func (s *Server) Apply(list string) {
	s.t.Helper()
	var items []map[string]any
	s.check(yaml.Unmarshal([]byte(list), &items))
	for _, item := range items {
		o := &Object{Object: item}
		o.SetAPIVersion(kindNamed(o.GetKind()).resource.GroupVersion().String())
		owners := o.GetOwnerReferences()
		for i, named := range owners {
			owner := s.Get(named.Kind + " " + o.GetNamespace() + "/" + named.Name)
			owners[i].APIVersion, owners[i].UID = owner.GetAPIVersion(), owner.GetUID()
		}
		o.SetOwnerReferences(owners)
		status, hasStatus := item["status"]
		delete(item, "status")
		stored, err := s.resource(o.GetKind(), o.GetNamespace()).Apply(context.Background(), o.GetName(), o, metav1.ApplyOptions{FieldManager: "capi-topology"})
		s.check(err)
		s.note(stored)
		if hasStatus {
			data, _ := json.Marshal(map[string]any{"status": status})
			s.Patch(ID(o), string(data), "status")
		}
	}
}

// Objects lists a namespace's custom objects and Secrets, by ID.
func (s *Server) Objects(namespace string) map[string]*Object {
	s.t.Helper()
	all := map[string]*Object{}
	for _, k := range kinds() {
		if !k.custom() && k.name != "Secret" {
			continue
		}
		list, err := s.resource(k.name, namespace).List(context.Background(), metav1.ListOptions{})
		if s.check(err); err != nil {
			continue
		}
		for _, o := range list.Items {
			all[ID(&o)] = &o
		}
	}
	return all
}

func (s *Server) note(o *Object) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if o != nil {
		s.latest[ID(o)] = o
	}
}

func (s *Server) forget(id string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.latest, id)
}

func (s *Server) known() (all []*Object) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, o := range s.latest {
		all = append(all, o)
	}
	return all
}
