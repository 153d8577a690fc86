package harvester

import (
	"context"
	"encoding/json"
	"errors"
	"path"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
)

// kind is an API resource, written group/version/plural, or version/plural for the core group.
type kind string

const (
	kindVM              kind = "kubevirt.io/v1/virtualmachines"
	kindVMI             kind = "kubevirt.io/v1/virtualmachineinstances"
	kindRestart         kind = "subresources.kubevirt.io/v1/virtualmachines"
	kindImage           kind = "harvesterhci.io/v1beta1/virtualmachineimages"
	kindAddon           kind = "harvesterhci.io/v1beta1/addons"
	kindPool            kind = "network.harvesterhci.io/v1alpha1/ippools"
	kindSetting         kind = "harvesterhci.io/v1beta1/settings"
	kindNetwork         kind = "k8s.cni.cncf.io/v1/network-attachment-definitions"
	kindLonghornNode    kind = "longhorn.io/v1beta2/nodes"
	kindLonghornSetting kind = "longhorn.io/v1beta2/settings"
	kindLease           kind = "coordination.k8s.io/v1/leases"
	kindAccessReview    kind = "authorization.k8s.io/v1/selfsubjectaccessreviews"
	kindStorageClass    kind = "storage.k8s.io/v1/storageclasses"
	kindClaim           kind = "v1/persistentvolumeclaims"
	kindEvent           kind = "v1/events"
	kindNamespace       kind = "v1/namespaces"
	kindNode            kind = "v1/nodes"
	kindPod             kind = "v1/pods"
	kindQuota           kind = "v1/resourcequotas"
)

var errNotKubernetes = errors.New("the answer is not a Kubernetes API's: check the path in the kubeconfig's server")

func (k kind) plural() string { return path.Base(string(k)) }

func (k kind) group() string {
	if group := path.Dir(path.Dir(string(k))); group != "." {
		return group
	}
	return ""
}

// String names the resource as kubectl does.
func (k kind) String() string {
	if k.group() == "" {
		return k.plural()
	}
	return k.plural() + "." + k.group()
}

// query selects objects. Without a namespace it covers them all.
type query struct {
	kind      kind
	namespace string
	fields    string
	// subresource is only for asking about rights.
	subresource string
}

func (c *Client) get(q query) *rest.Request { return c.request("GET", q) }

// request starts a request for the query. It is not retried, so that a failure shows at once.
func (c *Client) request(method string, q query) *rest.Request {
	root := "/apis"
	if q.kind.group() == "" {
		root = "/api"
	}
	request := c.kube.CoreV1().RESTClient().Verb(method).MaxRetries(0).
		AbsPath(root, path.Dir(string(q.kind))).
		NamespaceIfScoped(q.namespace, q.namespace != "").
		Resource(q.kind.plural())
	if q.fields != "" {
		request = request.Param("fieldSelector", q.fields)
	}
	return request
}

type objectList[T any] struct {
	Metadata *metav1.ListMeta `json:"metadata"`
	Items    []T              `json:"items"`
}

// list reads objects into any type, so that kinds with no importable client are read like the others.
func list[T any](ctx context.Context, c *Client, q query) ([]T, error) {
	result, err := listWithVersion[T](ctx, c, q)
	return result.Items, err
}

func listWithVersion[T any](ctx context.Context, c *Client, q query) (objectList[T], error) {
	var objects objectList[T]
	err := c.call(ctx, "list", q.kind, func(ctx context.Context) error {
		result := c.get(q).Do(ctx)
		if err := result.Error(); err != nil {
			return err
		}
		body, _ := result.Raw()
		if !json.Valid(body) {
			return errNotKubernetes
		}
		if err := json.Unmarshal(body, &objects); err != nil {
			return err
		}
		if objects.Metadata == nil {
			return errNotKubernetes
		}
		return nil
	})
	return objects, err
}

func (t Target) inNamespace(kind kind) query { return query{kind: kind, namespace: t.Namespace} }

func (t Target) named(kind kind, name string) query {
	return query{kind: kind, namespace: t.Namespace, fields: "metadata.name=" + name}
}

// beside selects the objects in the namespace of a namespace/name reference.
func (t Target) beside(kind kind, reference string) query {
	namespace, _ := t.locate(reference)
	return query{kind: kind, namespace: namespace}
}
