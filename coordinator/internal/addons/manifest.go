package addons

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/furrow-dev/furrow/coordinator/internal/kube"
)

// addonAnnotation names, on a workload of a plain manifest, the addon that it belongs to.
const addonAnnotation = "furrow.dev/addon"

// applyManifest writes every object. One that an earlier manifest had and this one lacks stays.
func (i *Installer) applyManifest(ctx context.Context, addon Addon) error {
	objects, err := i.objects(ctx, addon)
	if err != nil {
		return err
	}
	for _, object := range objects {
		if err := i.client.Apply(ctx, object); err != nil {
			return i.checkEndpoints(ctx, classify(fmt.Errorf("install %s: %w", addon.Name, err)))
		}
	}
	return nil
}

// objects returns a manifest's objects as they are applied, in that order.
func (i *Installer) objects(ctx context.Context, addon Addon) ([]*unstructured.Unstructured, error) {
	text, err := i.manifestText(ctx, addon)
	if err != nil {
		return nil, err
	}
	parse := decodeObjects
	if addon.provider.Name != "" {
		parse = addon.providerObjects
	}
	objects, err := parse(text)
	if err != nil {
		i.charts.forget(manifestName(addon.Manifest.URL))
		return nil, permanent(ReasonInvalidValues, "read %s: %w", addon.Origin(), err)
	}
	for _, object := range objects {
		addon.prepare(object)
	}
	slices.SortStableFunc(objects, func(a, b *unstructured.Unstructured) int { return cmp.Compare(applyRank(a), applyRank(b)) })
	return objects, nil
}

func (i *Installer) manifestText(ctx context.Context, addon Addon) (text []byte, err error) {
	switch m := addon.Manifest; {
	case m.Template != "":
		return addon.renderTemplate()
	case m.URL != "":
		// Only the catalogue's own URLs are known never to change.
		return i.charts.manifest(ctx, m.URL, addon.override.URL == "")
	case m.Inline != nil:
		for _, document := range m.Inline {
			text = fmt.Appendf(text, "---\n%s\n", document)
		}
		return text, nil
	}
	return addon.loaded.content, nil
}

func (a Addon) renderTemplate() ([]byte, error) {
	a.shape.Values = a.Values
	text, err := a.shape.render(a.Manifest.Template)
	if err != nil {
		return nil, permanent(ReasonInvalidValues, "%w", err)
	}
	return text, nil
}

// decodeObjects parses a manifest, and opens its lists.
func decodeObjects(text []byte) ([]*unstructured.Unstructured, error) {
	documents, err := kube.Decode(text)
	if err != nil {
		return nil, err
	}
	var objects []*unstructured.Unstructured
	add := func(o runtime.Object) error {
		object, ok := o.(*unstructured.Unstructured)
		if !ok || object.GetAPIVersion() == "" || object.GetKind() == "" || object.GetName() == "" {
			return fmt.Errorf("object %d lacks apiVersion, kind or metadata.name", len(objects)+1)
		}
		objects = append(objects, object)
		return nil
	}
	for _, document := range documents {
		if list, ok := document.(runtime.Unstructured); ok && list.IsList() {
			err = list.EachListItem(add)
		} else {
			err = add(document)
		}
		if err != nil {
			return nil, err
		}
	}
	if len(objects) == 0 {
		return nil, errors.New("it holds no objects")
	}
	return objects, nil
}

// prepare fills in what Furrow needs, and removes placeholders whose real value a controller writes:
// applying those again would wipe it.
func (a Addon) prepare(object *unstructured.Unstructured) {
	// The API ignores the namespace of an object that has none.
	if a.User && object.GetNamespace() == "" {
		object.SetNamespace(a.Namespace)
	}
	switch object.GetKind() {
	case "Deployment", "DaemonSet", "StatefulSet":
		object.SetAnnotations(with(object.GetAnnotations(), addonAnnotation, a.Name))
	case "ClusterRole":
		if object.Object["aggregationRule"] != nil {
			delete(object.Object, "rules")
		}
	case "CustomResourceDefinition":
		bundle := []string{"spec", "conversion", "webhook", "clientConfig", "caBundle"}
		if value, _, _ := unstructured.NestedString(object.Object, bundle...); value == "Cg==" {
			unstructured.RemoveNestedField(object.Object, bundle...)
		}
	}
}

func with(entries map[string]string, name, value string) map[string]string {
	if entries == nil {
		entries = map[string]string{}
	}
	entries[name] = value
	return entries
}

// applyRank puts first what other objects need. Webhooks come last, as their pods do not run yet.
func applyRank(object *unstructured.Unstructured) int {
	switch object.GetKind() {
	case "Namespace":
		return 0
	case "CustomResourceDefinition":
		return 1
	case "MutatingWebhookConfiguration", "ValidatingWebhookConfiguration":
		return 3
	}
	return 2
}

func manifestName(url string) string { return "manifest-" + shortHash(url) + ".yaml" }

// manifest downloads a URL once, and keeps it for later runs if it is pinned.
func (s *chartStore) manifest(ctx context.Context, url string, pinned bool) ([]byte, error) {
	name := manifestName(url)
	if text := s.cached(name); len(text) > 0 {
		return text, nil
	}
	ctx, cancel := context.WithTimeout(ctx, downloadTimeout)
	defer cancel()
	text, err := s.get(ctx, url)
	if err != nil {
		return nil, unavailable(err, "the manifest is unavailable")
	}
	if pinned {
		s.keep(name, text)
	} else {
		s.archives.Store(name, text)
	}
	return text, nil
}
