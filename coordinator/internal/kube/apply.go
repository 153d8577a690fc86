package kube

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes/scheme"
)

// newKindWait is how long a CRD that was only just made gets to be served.
const newKindWait = 10 * time.Second

var errKindNotServed = errors.New("the API does not serve this kind")

// Apply writes objects in order by server-side apply, and takes over the fields that they set.
// Objects are unstructured, or typed; a built-in type needs no TypeMeta. Status is not written.
func (c *Client) Apply(ctx context.Context, objects ...runtime.Object) error {
	return c.applyAll(ctx, objects, nil)
}

// ApplyYAML applies each document of a manifest. It writes nothing unless all of them parse.
func (c *Client) ApplyYAML(ctx context.Context, manifest []byte) error {
	objects, err := Decode(manifest)
	if err != nil {
		return err
	}
	return c.applyAll(ctx, objects, nil)
}

// DryRunYAML passes a manifest through validation and admission, and stores nothing.
func (c *Client) DryRunYAML(ctx context.Context, manifest []byte) error {
	objects, err := Decode(manifest)
	if err != nil {
		return err
	}
	return c.applyAll(ctx, objects, []string{metav1.DryRunAll})
}

// Decode parses a manifest into unstructured objects, skipping empty documents.
func Decode(manifest []byte) ([]runtime.Object, error) {
	var objects []runtime.Object
	decoder := yaml.NewYAMLToJSONDecoder(bytes.NewReader(manifest))
	for n := 1; ; n++ {
		var document runtime.RawExtension
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return objects, nil
		} else if err != nil {
			return nil, fmt.Errorf("parse document %d: %w", n, err)
		}
		if len(document.Raw) == 0 {
			continue
		}
		object := &unstructured.Unstructured{}
		if err := object.UnmarshalJSON(document.Raw); err != nil {
			// The library's message quotes the document, which may be a Secret.
			return nil, fmt.Errorf("parse document %d: it is not an object with an apiVersion and a kind", n)
		}
		objects = append(objects, object)
	}
}

func (c *Client) applyAll(ctx context.Context, objects []runtime.Object, dryRun []string) error {
	options := metav1.ApplyOptions{FieldManager: FieldManager, Force: true, DryRun: dryRun}
	for _, object := range objects {
		u, err := toUnstructured(object)
		if err != nil {
			return fmt.Errorf("apply %T: %w", object, err)
		}
		deadline := time.Now().Add(newKindWait)
		err = c.apply(ctx, u, options)
		for errors.Is(err, errKindNotServed) && time.Now().Before(deadline) && sleep(ctx, retryInterval) {
			err = c.apply(ctx, u, options)
		}
		if err != nil {
			return fmt.Errorf("apply %s %s: %w", u.GetKind(), path.Join(u.GetNamespace(), u.GetName()), err)
		}
	}
	return nil
}

func (c *Client) apply(ctx context.Context, object *unstructured.Unstructured, options metav1.ApplyOptions) error {
	kind := object.GroupVersionKind()
	resource, err := c.resourceFor(ctx, kind)
	if err != nil {
		return err
	}
	all := c.Dynamic.Resource(kind.GroupVersion().WithResource(resource.Name))
	var target dynamic.ResourceInterface = all
	if resource.Namespaced {
		if object.GetNamespace() == "" {
			return errors.New("it needs a metadata.namespace")
		}
		target = all.Namespace(object.GetNamespace())
	}
	_, err = target.Apply(ctx, object.GetName(), object, options)
	// Apply creates what is missing, so a 404 that names no object is about the kind itself.
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok && apierrors.IsNotFound(err) {
		if details := status.ErrStatus.Details; details == nil || details.Name == "" {
			c.resources.Delete(kind)
			return fmt.Errorf("%w: %w", errKindNotServed, err)
		}
	}
	return err
}

// resourceFor asks about one group only, so that a broken aggregated API elsewhere does no harm.
func (c *Client) resourceFor(ctx context.Context, kind schema.GroupVersionKind) (metav1.APIResource, error) {
	if cached, ok := c.resources.Load(kind); ok {
		return cached.(metav1.APIResource), nil
	}
	root := "/apis"
	if kind.Group == "" {
		root = "/api"
	}
	var list metav1.APIResourceList
	err := c.Typed.Discovery().RESTClient().Get().AbsPath(root, kind.Group, kind.Version).Do(ctx).Into(&list)
	if err != nil && !apierrors.IsNotFound(err) {
		return metav1.APIResource{}, fmt.Errorf("discover %s: %w", kind.GroupVersion(), err)
	}
	for _, resource := range list.APIResources {
		if resource.Kind == kind.Kind && !strings.Contains(resource.Name, "/") {
			c.resources.Store(kind, resource)
			return resource, nil
		}
	}
	return metav1.APIResource{}, fmt.Errorf("%w in %s", errKindNotServed, kind.GroupVersion())
}

// toUnstructured returns a copy of object without the fields that only the server may set.
func toUnstructured(object runtime.Object) (*unstructured.Unstructured, error) {
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(object)
	if err != nil {
		return nil, err
	}
	// Through JSON, as hand-built content may hold Go types that DeepCopy panics on.
	encoded, err := json.Marshal(content)
	if err != nil {
		return nil, err
	}
	u := &unstructured.Unstructured{}
	if err := json.Unmarshal(encoded, &u.Object); err != nil {
		return nil, err
	}
	if u.GetKind() == "" {
		kinds, _, err := scheme.Scheme.ObjectKinds(object)
		if err != nil {
			return nil, err
		}
		u.SetGroupVersionKind(kinds[0])
	}
	delete(u.Object, "status")
	u.SetCreationTimestamp(metav1.Time{})
	u.SetManagedFields(nil)
	return u, nil
}
