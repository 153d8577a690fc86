package harvester

import (
	"context"
	_ "embed" // for seed.yaml
	"errors"
	"fmt"
	"strings"
	"text/template"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"
)

//go:embed seed.yaml
var seedTemplate string

func hostNames() []string { return []string{"harvester-1", "harvester-2", "harvester-3"} }

// seed creates the objects of seed.yaml.
func seed(ctx context.Context, api *client) error {
	err := await(ctx, "the default namespace", func() error {
		_, err := api.namespaces.get(ctx, "", guideNamespace)
		return err
	})
	if err != nil {
		return err
	}
	var text strings.Builder
	err = template.Must(template.New("seed").Parse(seedTemplate)).Execute(&text, struct {
		User, ImageURL, Disk string
		Hosts                []string
		Reserved             int64
	}{userName, guideImageURL(nil), hostDisk, hostNames(), hostDiskReserved})
	if err != nil {
		return fmt.Errorf("render Harvester's first objects: %w", err)
	}
	for document := range strings.SplitSeq(text.String(), "\n---\n") {
		var object metav1.PartialObjectMetadata
		data, err := yaml.YAMLToJSON([]byte(document))
		if err = errors.Join(err, yaml.Unmarshal(data, &object)); err == nil {
			path := apiPath(object.APIVersion, object.Namespace, pluralOf(&object))
			_, err = api.do(ctx, api.rest.Post().AbsPath(path).Param("fieldValidation", "Strict").Body(data))
		}
		if err != nil {
			return fmt.Errorf("create %s %s: %w", object.Kind, object.Name, err)
		}
	}
	return nil
}

func pluralOf(object *metav1.PartialObjectMetadata) string {
	for _, custom := range customKinds() {
		if custom.kind == object.Kind {
			return custom.plural
		}
	}
	plural, _ := meta.UnsafeGuessKindToResource(object.GroupVersionKind())
	return plural.Resource
}
