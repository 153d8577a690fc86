package doctor_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"path"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/client-go/kubernetes/scheme"
)

// objects maps "Kind namespace/name" to an object without its kind and name. A kind that several groups
// have is written Kind.group. In an overlay, null removes an object or a field.
type objects map[string]object

type object = map[string]any

// with returns the objects after JSON merge patches.
func (o objects) with(overlays ...objects) objects {
	result := maps.Clone(o)
	for _, overlay := range overlays {
		for id, patch := range overlay {
			if result[id] = merge(result[id], patch); patch == nil {
				delete(result, id)
			}
		}
	}
	return result
}

func merge(base, patch object) object {
	merged := object{}
	maps.Copy(merged, base)
	for key, value := range patch {
		switch value := value.(type) {
		case nil:
			delete(merged, key)
		case object:
			old, _ := merged[key].(object)
			merged[key] = merge(old, value)
		default:
			merged[key] = value
		}
	}
	return merged
}

type kind struct {
	name, plural, group, version string
	hasStatus, custom            bool
}

func builtInKinds() map[string]kind {
	kinds := map[string]kind{}
	for _, k := range []kind{
		{name: "Namespace"}, {name: "Secret"}, {name: "StorageClass", plural: "storageclasses", group: "storage.k8s.io"},
		{name: "Node", hasStatus: true}, {name: "Pod", hasStatus: true}, {name: "Service", hasStatus: true},
		{name: "PersistentVolumeClaim", hasStatus: true}, {name: "PodDisruptionBudget", group: "policy"},
		{name: "Deployment", group: "apps", hasStatus: true}, {name: "Job", group: "batch", hasStatus: true},
		{name: "Role", group: "rbac.authorization.k8s.io"}, {name: "RoleBinding", group: "rbac.authorization.k8s.io"},
		{name: "ClusterRole", group: "rbac.authorization.k8s.io"}, {name: "ClusterRoleBinding", group: "rbac.authorization.k8s.io"},
	} {
		if k.version = "v1"; k.plural == "" {
			k.plural = strings.ToLower(k.name) + "s"
		}
		kinds[k.name] = k
	}
	return kinds
}

func (k kind) path(namespace string) string {
	root := path.Join("/apis", k.group, k.version)
	if k.group == "" {
		root = "/api/v1"
	}
	if namespace != "" {
		root += "/namespaces/" + namespace
	}
	return root + "/" + k.plural
}

// address is where one object is.
type address struct {
	kind
	namespace, object string
}

func (s *server) locate(id string) address {
	name, key, _ := strings.Cut(id, " ")
	namespace, object := path.Split(key)
	k, known := s.kinds[name]
	if !known {
		k = kind{name: name, plural: "unknown-kind-" + name}
	}
	return address{k, strings.TrimSuffix(namespace, "/"), object}
}

func (a address) url() string { return a.path(a.namespace) + "/" + a.object }

func (a address) etcdKey() string {
	if a.custom {
		return path.Join("/registry", a.group, a.plural, a.namespace, a.object)
	}
	return path.Join("/registry", a.plural, a.namespace, a.object)
}

var errNotFound = errors.New("not found")

// do makes a request as the administrator. A field that upstream's schema lacks is an error.
func (s *server) do(method, url string, body any) ([]byte, error) {
	data, err := json.Marshal(body)
	if err != nil {
		return nil, err
	}
	if body == nil {
		data = nil
	}
	request, err := http.NewRequest(method, s.URL.String()+url+"?fieldValidation=Strict&gracePeriodSeconds=0&propagationPolicy=Background", bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	if method == http.MethodPatch {
		request.Header.Set("Content-Type", "application/merge-patch+json")
	}
	response, err := s.Admin.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	switch {
	case response.StatusCode == http.StatusNotFound:
		return nil, fmt.Errorf("%s %s: %w", method, url, errNotFound)
	case response.StatusCode >= http.StatusMultipleChoices:
		return nil, fmt.Errorf("%s %s: %s", method, url, answer)
	}
	return answer, err
}

// become makes the server hold exactly these objects, and forgets what the doctor has written.
func (s *server) become(t *testing.T, wanted objects) {
	t.Helper()
	writes := s.written()
	var errs []error
	for id, held := range s.stored {
		touched := slices.ContainsFunc(writes, func(write string) bool { return strings.HasSuffix(write, " "+s.locate(id).url()) })
		if held == nil || touched || !reflect.DeepEqual(held, wanted[id]) {
			errs = append(errs, s.remove(id))
			delete(s.stored, id)
		}
	}
	for _, id := range slices.Sorted(maps.Keys(wanted)) {
		if s.stored[id] == nil {
			s.stored[id] = wanted[id]
			errs = append(errs, s.create(id, wanted[id]))
		}
	}
	s.mu.Lock()
	s.writes = nil
	s.mu.Unlock()
	check(t, errors.Join(errs...))
}

// react changes objects in place, as a controller would.
func (s *server) react(overlay objects) error {
	var errs []error
	for id, patch := range overlay {
		s.stored[id] = nil
		at := s.locate(id)
		_, err := s.do(http.MethodPatch, at.url(), patch)
		if errors.Is(err, errNotFound) {
			err = s.create(id, patch)
		} else if err == nil {
			err = s.setStatus(at, patch)
		}
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

func (s *server) remove(id string) error {
	at := s.locate(id)
	_, err := s.do(http.MethodDelete, at.url(), nil)
	if err == nil && at.name == "PersistentVolumeClaim" {
		_, err = s.do(http.MethodPatch, at.url(), object{"metadata": object{"finalizers": nil}})
	}
	if errors.Is(err, errNotFound) {
		return nil
	}
	return err
}

func (s *server) create(id string, body object) error {
	at := s.locate(id)
	whole := merge(body, object{"apiVersion": path.Join(at.group, at.version), "kind": at.name, "metadata": object{"name": at.object}})
	_, err := s.do(http.MethodPost, at.path(at.namespace), whole)
	if errors.Is(err, errNotFound) && at.namespace != "" {
		if err = s.create("Namespace "+at.namespace, nil); err == nil {
			_, err = s.do(http.MethodPost, at.path(at.namespace), whole)
		}
	}
	if err == nil {
		err = s.setStatus(at, body)
	}
	if created, ok := whole["metadata"].(object)["creationTimestamp"].(string); ok && err == nil {
		err = s.backdate(at, created)
	}
	return err
}

func (s *server) setStatus(at address, body object) error {
	if !at.hasStatus || body["status"] == nil {
		return nil
	}
	_, err := s.do(http.MethodPatch, at.url()+"/status", object{"status": body["status"]})
	return err
}

// backdate ages a built-in object in etcd, since the API lets nobody choose a creation time.
func (s *server) backdate(at address, created string) error {
	when, err := time.Parse(time.RFC3339, created)
	if err != nil {
		return err
	}
	held, err := s.etcd.Get(context.Background(), at.etcdKey())
	if err != nil || len(held.Kvs) != 1 {
		return errors.Join(err, fmt.Errorf("find %s in etcd", at.etcdKey()))
	}
	codec := protobuf.NewSerializer(scheme.Scheme, scheme.Scheme)
	decoded, _, err := codec.Decode(held.Kvs[0].Value, nil, nil)
	if err != nil {
		return err
	}
	accessor, err := meta.Accessor(decoded)
	if err != nil {
		return err
	}
	accessor.SetCreationTimestamp(metav1.NewTime(when))
	var aged strings.Builder
	if err := codec.Encode(decoded, &aged); err != nil {
		return err
	}
	_, err = s.etcd.Put(context.Background(), at.etcdKey(), aged.String())
	return err
}
