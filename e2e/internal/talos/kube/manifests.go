package kube

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/siderolabs/talos/pkg/machinery/resources/k8s"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/restmapper"

	"github.com/furrow-dev/furrow/e2e/internal/talos/system"
)

//go:embed bootstrap.yaml
var bootstrapManifests string

//go:embed proxy.yaml
var proxyManifest string

// manifest is some objects in YAML, under the name that Talos gives them.
type manifest struct{ ID, Text string }

func (k *Kubernetes) manifests() ([]manifest, bool) {
	cluster := k.sys.Config.Get().Cluster()
	token := strings.NewReplacer("TOKEN_ID", cluster.Token().ID(), "TOKEN_SECRET", cluster.Token().Secret())
	all := []manifest{{"00-kubelet-bootstrapping-token", token.Replace(bootstrapManifests)}}
	if proxy := cluster.Proxy(); proxy.Enabled() {
		all = append(all, manifest{"10-kube-proxy", strings.ReplaceAll(proxyManifest, "IMAGE", proxy.Image())})
	}
	for _, inline := range cluster.InlineManifests() {
		all = append(all, manifest{"99-" + inline.Name(), inline.Contents()})
	}
	return all, true
}

func (m manifest) objects() ([]k8s.SingleManifest, error) {
	var objects []k8s.SingleManifest
	for decoder := yaml.NewYAMLToJSONDecoder(strings.NewReader(m.Text)); ; {
		var object k8s.SingleManifest
		switch err := decoder.Decode(&object.Object); {
		case errors.Is(err, io.EOF):
			return objects, nil
		case err != nil:
			return nil, fmt.Errorf("error loading manifest %s: %w", m.ID, err)
		case len(object.Object) > 0:
			objects = append(objects, object)
		}
	}
}

// publishManifests keeps the manifests as the config has them now, for a client that wants to update the cluster.
func (k *Kubernetes) publishManifests(ctx context.Context) {
	system.Follow(ctx, k.sys, k.manifests, func(_ context.Context, manifests []manifest) {
		var published []*k8s.Manifest
		for _, m := range manifests {
			objects, err := m.objects()
			if k.sys.Logs.Report("k8s.ManifestController", err); err == nil {
				next := k8s.NewManifest(k8s.ControlPlaneNamespaceName, m.ID)
				next.TypedSpec().Items = objects
				published = append(published, next)
			}
		}
		system.Replace(k.sys.Resources, published)
	})
}

// applyManifests creates what is missing of the manifests. As in Talos, it never updates or deletes.
func (k *Kubernetes) applyManifests(ctx context.Context) {
	if !k.sys.Await(ctx, func() bool { return k.sys.Up("etcd") }) || !k.awaitLocalAPI(ctx) {
		return
	}
	system.Follow(ctx, k.sys, k.manifests, func(ctx context.Context, manifests []manifest) {
		if k.sys.Retry(ctx, "k8s.ManifestApplyController", k.sys.Timing.Restart, func() error { return k.createAll(ctx, manifests) }) {
			k.sys.Record("manifests-applied", "")
		}
	})
}

func (k *Kubernetes) createAll(ctx context.Context, manifests []manifest) error {
	cfg := k.sys.Config.Get()
	access, err := adminAccess(cfg, localServer(cfg))
	if err != nil {
		return err
	}
	access.Timeout = requestTimeout
	client, err := dynamic.NewForConfig(access)
	if err != nil {
		return err
	}
	finder, err := discovery.NewDiscoveryClientForConfig(access)
	if err != nil {
		return err
	}
	groups, err := restmapper.GetAPIGroupResources(finder)
	if err != nil {
		return fmt.Errorf("discover resources: %w", err)
	}
	mapper := restmapper.NewDiscoveryRESTMapper(groups)

	var failures []error
	for _, m := range manifests {
		objects, err := m.objects()
		failures = append(failures, err)
		for _, object := range objects {
			failures = append(failures, create(ctx, client, mapper, &unstructured.Unstructured{Object: object.Object}))
		}
	}
	return errors.Join(failures...)
}

func create(ctx context.Context, client dynamic.Interface, mapper meta.RESTMapper, object *unstructured.Unstructured) error {
	kind := object.GroupVersionKind()
	mapping, err := mapper.RESTMapping(kind.GroupKind(), kind.Version)
	if err != nil {
		return fmt.Errorf("error creating mapping for object %s: %w", object.GetName(), err)
	}
	namespace := object.GetNamespace()
	if mapping.Scope.Name() != meta.RESTScopeNameNamespace {
		namespace = ""
	} else if namespace == "" {
		namespace = metav1.NamespaceDefault
	}
	_, err = client.Resource(mapping.Resource).Namespace(namespace).Create(ctx, object, metav1.CreateOptions{FieldManager: "talos"})
	if err != nil && !apierrors.IsAlreadyExists(err) {
		return fmt.Errorf("error creating %s %s: %w", kind.Kind, object.GetName(), err)
	}
	return nil
}
