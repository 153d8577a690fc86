package harvester

import (
	"context"
	"fmt"
	"path"
	"sync/atomic"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	storagev1 "k8s.io/api/storage/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	kubevirtv1 "kubevirt.io/api/core/v1"
)

// client reaches the API server as its administrator.
type client struct {
	rest   *rest.RESTClient
	writes atomic.Int64

	vms        resource[kubevirtv1.VirtualMachine]
	vmis       resource[kubevirtv1.VirtualMachineInstance]
	images     resource[image]
	settings   resource[setting]
	networks   resource[network]
	addons     resource[addon]
	pools      resource[ipPool]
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
	c.addons.bind(c, "harvesterhci.io/v1beta1", "Addon", "addons")
	c.pools.bind(c, "network.harvesterhci.io/v1alpha1", "IPPool", "ippools")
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
