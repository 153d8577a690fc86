package kube

import (
	"cmp"
	"context"
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Exists reports whether the cluster has an object of that kind and name. It looks in namespace for
// one that needs a namespace and names none. Only the object's metadata is fetched.
func (c *Client) Exists(ctx context.Context, object *unstructured.Unstructured, namespace string) (bool, error) {
	kind := object.GroupVersionKind()
	resource, err := c.resourceFor(ctx, kind)
	if err == nil {
		if namespace = cmp.Or(object.GetNamespace(), namespace); !resource.Namespaced {
			namespace = ""
		}
		_, err = c.metadata.Resource(kind.GroupVersion().WithResource(resource.Name)).Namespace(namespace).
			Get(ctx, object.GetName(), metav1.GetOptions{})
	}
	if errors.Is(err, errKindNotServed) || apierrors.IsNotFound(err) {
		return false, nil
	}
	return err == nil, err
}
