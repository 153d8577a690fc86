package kube

import (
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
)

const widget = "apiVersion: example.org/v1\nkind: Widget\nmetadata: {name: w, namespace: shop}\n"

// applyServer serves Namespaces, and Widgets from a given time. It records each write.
type applyServer struct {
	widgetsFrom time.Time
	writes      []string
}

func (s *applyServer) RoundTrip(r *http.Request) (*http.Response, error) {
	switch {
	case r.Method == http.MethodPatch:
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return nil, err
		}
		s.writes = append(s.writes, r.URL.RequestURI()+" "+strings.TrimSpace(string(body)))
		return reply(http.StatusOK, string(body))
	case r.URL.Path == "/api/v1":
		return reply(http.StatusOK, `{"resources":[{"name":"namespaces/status","kind":"Namespace"},{"name":"namespaces","kind":"Namespace"}]}`)
	case r.URL.Path == "/apis/example.org/v1" && !time.Now().Before(s.widgetsFrom):
		return reply(http.StatusOK, `{"resources":[{"name":"widgets","kind":"Widget","namespaced":true}]}`)
	}
	return reply(http.StatusNotFound, "")
}

func (s *applyServer) client() *Client {
	config := &rest.Config{Host: "https://kubernetes", Transport: s, QPS: -1}
	return &Client{Typed: kubernetes.NewForConfigOrDie(config), Dynamic: dynamic.NewForConfigOrDie(config)}
}

func TestApplyWritesTypedObjectsAndManifests(t *testing.T) {
	server := &applyServer{}
	client := server.client()
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "shop"}, Status: corev1.NamespaceStatus{Phase: "Active"}}
	if err := errors.Join(
		client.Apply(t.Context(), namespace),
		client.DryRunYAML(t.Context(), []byte("# nothing\n---\n"+widget+"---\n")),
	); err != nil {
		t.Fatal(err)
	}
	want := []string{
		`/api/v1/namespaces/shop?fieldManager=furrow&force=true {"apiVersion":"v1","kind":"Namespace","metadata":{"name":"shop"},"spec":{}}`,
		`/apis/example.org/v1/namespaces/shop/widgets/w?dryRun=All&fieldManager=furrow&force=true ` +
			`{"apiVersion":"example.org/v1","kind":"Widget","metadata":{"name":"w","namespace":"shop"}}`,
	}
	if diff := cmp.Diff(want, server.writes); diff != "" {
		t.Errorf("writes (-want +got):\n%s", diff)
	}
}

func TestApplyWaitsForANewKindButNotForever(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := &applyServer{widgetsFrom: time.Now().Add(newKindWait + 3*time.Second)}
		client := server.client()
		if err := client.ApplyYAML(t.Context(), []byte(widget)); !errors.Is(err, errKindNotServed) {
			t.Errorf("first apply: got %v, want %v", err, errKindNotServed)
		}
		if err := client.ApplyYAML(t.Context(), []byte(widget)); err != nil || len(server.writes) != 1 {
			t.Errorf("second apply: got %v and %d writes, want one write", err, len(server.writes))
		}
	})
}

func TestApplyYAMLWritesNothingOfABrokenManifest(t *testing.T) {
	server := &applyServer{}
	err := server.client().ApplyYAML(t.Context(), []byte(widget+"---\npassword: hunter2\n"))
	if err == nil || !strings.Contains(err.Error(), "document 2") || strings.Contains(err.Error(), "hunter2") || len(server.writes) > 0 {
		t.Errorf("got %v and writes %v, want document 2 named but not quoted, and no write", err, server.writes)
	}
}
