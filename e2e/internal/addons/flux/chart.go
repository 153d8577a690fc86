package flux

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chart/loader"
	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v3/pkg/repo"
	"sigs.k8s.io/kustomize/kyaml/kio"
	"sigs.k8s.io/yaml"

	"github.com/furrow-dev/furrow/e2e/internal/addons/kube"
)

func loadChart(ctx context.Context, api *kube.Client, r *helmRelease) (*chart.Chart, error) {
	wanted := r.Spec.Chart.Spec
	s, err := get[sourceSpec](ctx, api, r.Namespace, cmp.Or(r.Spec.ChartRef, wanted.SourceRef))
	if err != nil {
		return nil, err
	}
	var archive []byte
	var digest string
	switch {
	case s.Kind == "HelmRepository" && s.Spec.Type == "oci":
		archive, _, err = pull(ctx, s.Spec.URL+"/"+wanted.Chart, wanted.Version)
	case !s.ready():
		err = fmt.Errorf("%s '%s' is not ready: %s", s.Kind, s.Key(), s.condition().Message)
	case s.Kind == "HelmRepository":
		archive, err = fromIndex(ctx, api, s, wanted.Chart, wanted.Version)
	case s.Kind == "OCIRepository" && r.Spec.ChartRef.Name != "":
		archive, digest, err = fetch(ctx, api, s)
	default:
		err = fmt.Errorf("unsupported source kind: %s", s.Kind)
	}
	if err != nil {
		return nil, err
	}
	loaded, err := loader.LoadArchive(bytes.NewReader(archive))
	if _, hex, ok := strings.Cut(digest, "sha256:"); ok && err == nil {
		loaded.Metadata.Version += "+" + hex[:12] // as upstream
	}
	return loaded, err
}

func fromIndex(ctx context.Context, api *kube.Client, s *source, name, version string) ([]byte, error) {
	var index repo.IndexFile
	data, _, err := fetch(ctx, api, s)
	if err = errors.Join(err, yaml.Unmarshal(data, &index)); err != nil {
		return nil, err
	}
	index.SortEntries()
	found, err := index.Get(name, version)
	if err != nil {
		return nil, fmt.Errorf("no '%s' chart with version matching '%s' found", name, version)
	}
	address, err := repo.ResolveReferenceURL(s.Spec.URL, found.URLs[0])
	if err != nil {
		return nil, err
	}
	return download(ctx, address, kube.Secret{})
}

// composeValues lays spec.values over each of spec.valuesFrom in turn.
func composeValues(ctx context.Context, api *kube.Client, r *helmRelease) (chartutil.Values, error) {
	values := chartutil.Values{}
	for _, from := range r.Spec.ValuesFrom {
		var secret kube.Secret
		var config kube.ConfigMap
		var err error
		if from.Kind == "Secret" {
			err = api.Get(ctx, kube.Path("v1", r.Namespace, "secrets", from.Name), &secret)
		} else {
			err = api.Get(ctx, kube.Path("v1", r.Namespace, "configmaps", from.Name), &config)
		}
		key := cmp.Or(from.ValuesKey, "values.yaml")
		layer, parseErr := chartutil.ReadValues(append(secret.Data[key], config.Data[key]...))
		if err = errors.Join(err, parseErr); err != nil && !from.Optional {
			return nil, fmt.Errorf("could not resolve %s chart values reference '%s/%s': %w", from.Kind, r.Namespace, from.Name, err)
		}
		values = chartutil.MergeTables(layer, values)
	}
	return chartutil.MergeTables(r.Spec.Values, values), nil
}

// originLabels is the post-renderer that marks each object with its HelmRelease.
type originLabels kube.Meta

func (o originLabels) Run(rendered *bytes.Buffer) (*bytes.Buffer, error) {
	objects, err := (&kio.ByteReader{Reader: rendered, OmitReaderAnnotations: true, AnchorsAweigh: true}).Read()
	for _, object := range objects {
		labels := object.GetLabels()
		maps.Copy(labels, map[string]string{"helm.toolkit.fluxcd.io/name": o.Name, "helm.toolkit.fluxcd.io/namespace": o.Namespace})
		err = errors.Join(err, object.SetLabels(labels))
	}
	labelled := bytes.NewBufferString("---\n")
	return labelled, errors.Join(err, kio.ByteWriter{Writer: labelled}.Write(objects))
}
