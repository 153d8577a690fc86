package addons

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"

	"sigs.k8s.io/yaml"

	"github.com/furrow-dev/furrow/coordinator/internal/spec"
)

// loaded is what Load adds to an addon.
type loaded struct {
	// digest is the addon's from before its file of values was merged.
	digest string
	// content is a local chart's archive, or a local manifest.
	content []byte
}

// Load returns the addon with the local files that it names read in.
func (a Addon) Load(ctx context.Context, files spec.Files) (_ Addon, err error) {
	read := func(file spec.LocalFile) []byte {
		if file.IsZero() || err != nil {
			return nil
		}
		var content []byte
		content, err = files.Read(ctx, file)
		return content
	}
	a.loaded = loaded{digest: a.Digest(), content: read(a.override.Path)}
	values := read(a.override.ValuesFile)
	if a.proof.Flux {
		a.shape.GitSecret = a.shape.gitSecret(read)
	}
	if err != nil {
		return a, fmt.Errorf("load %s: %w", a.Name, err)
	}
	if values == nil {
		return a, nil
	}
	if values, err = yaml.YAMLToJSON(values); err == nil {
		a.Values, err = mergeValues(a.Values, values, []byte(a.override.Values))
	}
	if err != nil {
		// The parser's message may quote a secret value.
		return a, permanent(ReasonInvalidValues, "%s is not a file of Helm values", a.override.ValuesFile.Path)
	}
	return a, nil
}

// mergeValues lays JSON objects over each other as Helm does its files: objects are merged, anything
// else is replaced, and a null is kept so that it removes the chart's default.
func mergeValues(layers ...[]byte) (json.RawMessage, error) {
	merged := map[string]any{}
	for _, layer := range layers {
		if len(layer) == 0 {
			continue
		}
		var values map[string]any
		decoder := json.NewDecoder(bytes.NewReader(layer))
		decoder.UseNumber()
		if err := decoder.Decode(&values); err != nil {
			return nil, err
		}
		overlay(merged, values)
	}
	return json.Marshal(merged)
}

func overlay(base, over map[string]any) {
	for name, value := range over {
		below, isObject := base[name].(map[string]any)
		if above, alsoObject := value.(map[string]any); isObject && alsoObject {
			overlay(below, above)
		} else {
			base[name] = value
		}
	}
}
