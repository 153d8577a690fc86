package kube

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"strings"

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

// applyManifests creates what is missing of the bootstrap and inline manifests. As in Talos, it never
// updates or deletes.
func (k *Kubernetes) applyManifests(ctx context.Context) {
	if !k.sys.Await(ctx, func() bool { return k.sys.Up("etcd") }) || !k.awaitLocalAPI(ctx) {
		return
	}
	system.Follow(ctx, k.sys, func() ([]string, bool) {
		cluster := k.sys.Config.Get().Cluster()
		all := []string{strings.NewReplacer("TOKEN_ID", cluster.Token().ID(), "TOKEN_SECRET", cluster.Token().Secret()).Replace(bootstrapManifests)}
		for _, inline := range cluster.InlineManifests() {
			all = append(all, inline.Contents())
		}
		return all, true
	}, func(ctx context.Context, manifests []string) {
		if k.sys.Retry(ctx, "k8s.ManifestApplyController", k.sys.Timing.Restart, func() error { return k.createAll(ctx, manifests) }) {
			k.sys.Record("manifests-applied", "")
		}
	})
}

func (k *Kubernetes) createAll(ctx context.Context, manifests []string) error {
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
	for decoder := yaml.NewYAMLToJSONDecoder(strings.NewReader(strings.Join(manifests, "\n---\n"))); ; {
		var object unstructured.Unstructured
		switch err := decoder.Decode(&object.Object); {
		case errors.Is(err, io.EOF):
			return errors.Join(failures...)
		case err != nil:
			return fmt.Errorf("error loading manifest: %w", err)
		case len(object.Object) > 0:
			failures = append(failures, create(ctx, client, mapper, &object))
		}
	}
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
