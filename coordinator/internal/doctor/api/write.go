package api

import (
	"context"
	"encoding/json"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/furrow-dev/furrow/harvester/inspect"
)

// Delete deletes an object, unless it has changed since it was read.
func (s *Session) Delete(ctx context.Context, resource string, o inspect.Object) error {
	body, err := json.Marshal(metav1.DeleteOptions{
		Preconditions: &metav1.Preconditions{UID: new(types.UID(o.UID)), ResourceVersion: &o.ResourceVersion},
	})
	if err != nil {
		return err
	}
	_, err = s.request(ctx, resource, o.Namespace, o.Name, func() *rest.Request { return withJSON(s.client.rest.Delete(), body) })
	return err
}

// PatchSpec merges JSON into an object's spec, unless the object has changed since it was read.
func (s *Session) PatchSpec(ctx context.Context, resource string, o inspect.Object, spec string) error {
	body := fmt.Appendf(nil, `{"metadata":{"uid":%q,"resourceVersion":%q},"spec":%s}`, o.UID, o.ResourceVersion, spec)
	_, err := s.request(ctx, resource, o.Namespace, o.Name, func() *rest.Request {
		return s.client.rest.Patch(types.MergePatchType).Body(body)
	})
	return err
}

// Create creates an object from JSON.
func (s *Session) Create(ctx context.Context, resource, namespace, object string) error {
	_, err := s.request(ctx, resource, namespace, "", func() *rest.Request { return withJSON(s.client.rest.Post(), []byte(object)) })
	return err
}

func withJSON(request *rest.Request, body []byte) *rest.Request {
	return request.SetHeader("Content-Type", "application/json").Body(body)
}
