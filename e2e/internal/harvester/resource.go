package harvester

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
)

// resource is one kind of object. Each write stores the server's answer in the object that it was given.
type resource[T any] struct {
	client                   *client
	apiVersion, kind, plural string
	last                     *lastList
}

// lastList spares the API server a list when nothing of that kind has changed.
type lastList struct {
	// changes counts our own writes and the events of a watch; data was read when it stood at asOf.
	changes atomic.Int64
	asOf    int64
	data    []byte
}

// fields is part of an object, for a merge patch. A nil value deletes.
type fields map[string]any

func (r *resource[T]) bind(c *client, apiVersion, kind, plural string) {
	*r = resource[T]{client: c, apiVersion: apiVersion, kind: kind, plural: plural, last: &lastList{}}
}

func (r resource[T]) path(namespace string, rest ...string) string {
	return apiPath(r.apiVersion, namespace, r.plural, rest...)
}

func (r resource[T]) pathOf(object *T, subresource string) string {
	meta := any(object).(metav1.Object)
	return r.path(meta.GetNamespace(), meta.GetName(), subresource)
}

// list returns the objects of a namespace, or of all when it is empty.
func (r resource[T]) list(ctx context.Context, namespace string) ([]*T, error) {
	var list struct{ Items []*T }
	data, err := r.client.do(ctx, r.client.rest.Get().AbsPath(r.path(namespace)))
	if err == nil {
		err = json.Unmarshal(data, &list)
	}
	return list.Items, err
}

// listWatched lists all objects of a kind that is being watched. Calls must not overlap.
func (r resource[T]) listWatched(ctx context.Context) ([]*T, error) {
	if changes := r.last.changes.Load(); r.last.data == nil || changes != r.last.asOf {
		data, err := r.client.do(ctx, r.client.rest.Get().AbsPath(r.path("")))
		if err != nil {
			return nil, err
		}
		r.last.data, r.last.asOf = data, changes
	}
	var list struct{ Items []*T }
	err := json.Unmarshal(r.last.data, &list)
	return list.Items, err
}

// watch calls changed whenever an object of the kind may have, until ctx ends.
func (r resource[T]) watch(ctx context.Context, changed func()) {
	for ctx.Err() == nil {
		stream, err := r.client.rest.Get().AbsPath(r.path("")).Param("watch", "true").Stream(ctx)
		if err != nil {
			time.Sleep(time.Second)
			continue
		}
		for lines := bufio.NewReader(stream); err == nil; _, err = lines.ReadBytes('\n') {
			r.last.changes.Add(1)
			changed()
		}
		_ = stream.Close()
	}
}

func (r resource[T]) noteWrite() {
	r.client.writes.Add(1)
	r.last.changes.Add(1)
}

func (r resource[T]) get(ctx context.Context, namespace, name string) (*T, error) {
	object := new(T)
	data, err := r.client.do(ctx, r.client.rest.Get().AbsPath(r.path(namespace)).Name(name))
	if err == nil {
		err = json.Unmarshal(data, object)
	}
	return object, err
}

func (r resource[T]) create(ctx context.Context, object *T) error {
	return r.send(ctx, http.MethodPost, r.path(any(object).(metav1.Object).GetNamespace()), object)
}

// update replaces the object, or a subresource of it such as "status".
func (r resource[T]) update(ctx context.Context, object *T, subresource string) error {
	return r.send(ctx, http.MethodPut, r.pathOf(object, subresource), object)
}

func (r resource[T]) send(ctx context.Context, method, path string, object *T) error {
	any(object).(schema.ObjectKind).SetGroupVersionKind(schema.FromAPIVersionAndKind(r.apiVersion, r.kind))
	return r.write(ctx, r.client.rest.Verb(method).AbsPath(path), object, object)
}

func (r resource[T]) patch(ctx context.Context, object *T, subresource string, patch fields) error {
	return r.write(ctx, r.client.rest.Patch(types.MergePatchType).AbsPath(r.pathOf(object, subresource)), patch, object)
}

func (r resource[T]) setFinalizers(ctx context.Context, object *T, finalizers []string) error {
	version := any(object).(metav1.Object).GetResourceVersion()
	return r.patch(ctx, object, "", fields{"metadata": fields{"finalizers": finalizers, "resourceVersion": version}})
}

// delete removes the object at once. One that is gone is no error.
func (r resource[T]) delete(ctx context.Context, object *T) error {
	defer r.noteWrite()
	_, err := r.client.do(ctx, r.client.rest.Delete().AbsPath(r.pathOf(object, "")).Param("gracePeriodSeconds", "0"))
	if err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("delete %s: %w", r.kind, err)
	}
	return nil
}

func (r resource[T]) write(ctx context.Context, request *rest.Request, body any, into *T) error {
	defer r.noteWrite()
	data, err := json.Marshal(body)
	if err == nil {
		data, err = r.client.do(ctx, request.Body(data))
	}
	var stored T
	if err == nil {
		err = json.Unmarshal(data, &stored)
	}
	if err != nil {
		return fmt.Errorf("write %s: %w", r.kind, err)
	}
	*into = stored
	return nil
}

func named(namespace, name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: namespace, Name: name}
}

// find returns the object of that name, or nil.
func find[T metav1.Object](objects []T, namespace, name string) (found T) {
	for _, object := range objects {
		if object.GetNamespace() == namespace && object.GetName() == name {
			return object
		}
	}
	return found
}
