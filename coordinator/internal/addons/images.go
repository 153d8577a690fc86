package addons

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/furrow-dev/furrow/coordinator/internal/kube"
)

// imageReference matches a name with a path and a tag or digest, which tells an image from other settings.
var imageReference = regexp.MustCompile(`^[a-z0-9][a-zA-Z0-9._:-]*/[a-z0-9][a-z0-9._/-]*[:@][\w.:@-]+$`)

// Images lists, sorted, the images that a loaded addon runs: those of its containers, hooks included, and
// those that it passes to them in arguments and variables, as Longhorn does. It needs no cluster.
func (i *Installer) Images(ctx context.Context, addon Addon) ([]string, error) {
	objects, err := i.rendered(ctx, addon)
	if err != nil {
		return nil, err
	}
	images := map[string]bool{}
	for _, object := range objects {
		if object.GetKind() != "CustomResourceDefinition" {
			collectImages(images, "", object.Object)
		}
	}
	return slices.Sorted(maps.Keys(images)), nil
}

func (i *Installer) rendered(ctx context.Context, addon Addon) ([]*unstructured.Unstructured, error) {
	if !addon.IsChart() {
		return i.objects(ctx, addon)
	}
	text, err := i.render(ctx, addon)
	if err != nil {
		return nil, err
	}
	documents, err := kube.Decode([]byte(text))
	if err != nil {
		return nil, fmt.Errorf("read what %s renders: %w", addon.Origin(), err)
	}
	var objects []*unstructured.Unstructured
	for _, document := range documents {
		if object, ok := document.(*unstructured.Unstructured); ok {
			objects = append(objects, object)
		}
	}
	return objects, nil
}

// collectImages walks a value that is found under a field's name.
func collectImages(images map[string]bool, field string, value any) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			collectImages(images, field, item)
		}
	case map[string]any:
		if image, _ := value["image"].(string); image != "" && (field == "containers" || field == "initContainers") {
			images[image] = true
		}
		for name, content := range value {
			collectImages(images, name, content)
		}
	case string:
		word := value[strings.LastIndex(value, "=")+1:]
		if (field == "args" || field == "command" || field == "value") && imageReference.MatchString(word) {
			images[word] = true
		}
	}
}
