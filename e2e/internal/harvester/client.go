package harvester

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"path"
	"sync/atomic"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	storagev1 "k8s.io/api/storage/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	kubevirtv1 "kubevirt.io/api/core/v1"
)

// client reaches the API server as its administrator. It reads live, never from a cache.
type client struct {
	rest   *rest.RESTClient
	writes atomic.Int64

	vms        resource[kubevirtv1.VirtualMachine]
	vmis       resource[kubevirtv1.VirtualMachineInstance]
	images     resource[image]
	settings   resource[setting]
	networks   resource[network]
	claims     resource[corev1.PersistentVolumeClaim]
	classes    resource[storagev1.StorageClass]
	pods       resource[corev1.Pod]
	nodes      resource[corev1.Node]
	namespaces resource[corev1.Namespace]
	quotas     resource[corev1.ResourceQuota]
	events     resource[corev1.Event]
	crds       resource[apiextensionsv1.CustomResourceDefinition]
	roles      resource[rbacv1.ClusterRole]
	reviews    resource[authorizationv1.SubjectAccessReview]
	mutators   resource[admissionregistrationv1.MutatingWebhookConfiguration]
	validators resource[admissionregistrationv1.ValidatingWebhookConfiguration]

	longhornNodes, longhornSettings resource[metav1.PartialObjectMetadata]
	longhornVolumes                 resource[longhornVolume]
}

func newClient(config *rest.Config) (*client, error) {
	config = dynamic.ConfigFor(config)
	config.QPS, config.UserAgent, config.WarningHandler = -1, "harvester", rest.NoWarnings{}
	restClient, err := rest.UnversionedRESTClientFor(config)
	if err != nil {
		return nil, fmt.Errorf("make Harvester's client: %w", err)
	}
	c := &client{rest: restClient}
	c.vms.bind(c, "kubevirt.io/v1", "VirtualMachine", "virtualmachines")
	c.vmis.bind(c, "kubevirt.io/v1", "VirtualMachineInstance", "virtualmachineinstances")
	c.images.bind(c, "harvesterhci.io/v1beta1", "VirtualMachineImage", "virtualmachineimages")
	c.settings.bind(c, "harvesterhci.io/v1beta1", "Setting", "settings")
	c.networks.bind(c, "k8s.cni.cncf.io/v1", "NetworkAttachmentDefinition", "network-attachment-definitions")
	c.claims.bind(c, "v1", "PersistentVolumeClaim", "persistentvolumeclaims")
	c.classes.bind(c, "storage.k8s.io/v1", "StorageClass", "storageclasses")
	c.pods.bind(c, "v1", "Pod", "pods")
	c.nodes.bind(c, "v1", "Node", "nodes")
	c.namespaces.bind(c, "v1", "Namespace", "namespaces")
	c.quotas.bind(c, "v1", "ResourceQuota", "resourcequotas")
	c.events.bind(c, "v1", "Event", "events")
	c.crds.bind(c, "apiextensions.k8s.io/v1", "CustomResourceDefinition", "customresourcedefinitions")
	c.roles.bind(c, "rbac.authorization.k8s.io/v1", "ClusterRole", "clusterroles")
	c.reviews.bind(c, "authorization.k8s.io/v1", "SubjectAccessReview", "subjectaccessreviews")
	c.mutators.bind(c, "admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration", "mutatingwebhookconfigurations")
	c.validators.bind(c, "admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", "validatingwebhookconfigurations")
	c.longhornNodes.bind(c, "longhorn.io/v1beta2", "Node", "nodes")
	c.longhornSettings.bind(c, "longhorn.io/v1beta2", "Setting", "settings")
	c.longhornVolumes.bind(c, "longhorn.io/v1beta2", "Volume", "volumes")
	return c, nil
}

func (c *client) do(ctx context.Context, request *rest.Request) ([]byte, error) {
	result := request.Do(ctx)
	if err := result.Error(); err != nil {
		return nil, err
	}
	return result.Raw()
}

func apiPath(apiVersion, namespace, plural string, rest ...string) string {
	prefix := "/apis/" + apiVersion
	if apiVersion == "v1" {
		prefix = "/api/v1"
	}
	if namespace != "" {
		prefix += "/namespaces/" + namespace
	}
	return path.Join(append([]string{prefix, plural}, rest...)...)
}

// resource is one kind of object. Each write stores the server's answer in the object that it was given.
type resource[T any] struct {
	client                   *client
	apiVersion, kind, plural string
}

// fields is part of an object, for a merge patch. A nil value deletes.
type fields map[string]any

func (r *resource[T]) bind(c *client, apiVersion, kind, plural string) {
	*r = resource[T]{client: c, apiVersion: apiVersion, kind: kind, plural: plural}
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
	r.client.writes.Add(1)
	_, err := r.client.do(ctx, r.client.rest.Delete().AbsPath(r.pathOf(object, "")).Param("gracePeriodSeconds", "0"))
	if err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("delete %s: %w", r.kind, err)
	}
	return nil
}

func (r resource[T]) write(ctx context.Context, request *rest.Request, body any, into *T) error {
	r.client.writes.Add(1)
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
