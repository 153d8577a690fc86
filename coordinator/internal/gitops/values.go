package gitops

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"

	"github.com/furrow-dev/furrow/coordinator/internal/mask"
)

// tree is Helm values, whose shape only the chart knows.
type tree = map[string]any

// values are a release's in two parts, which give the whole when Flux merges them.
type values struct {
	public, secret tree
	// names are the paths of what is in secret.
	names []string
}

func splitValues(document []byte, private bool) (values, error) {
	var all, masked tree
	if len(document) == 0 {
		return values{}, nil
	}
	if err := json.Unmarshal(document, &all); err != nil {
		return values{}, err
	}
	if private {
		return values{secret: all, names: slices.Sorted(maps.Keys(all))}, nil
	}
	text, err := mask.YAML(document)
	if err != nil {
		return values{}, err
	}
	if err := yaml.Unmarshal(text, &masked); err != nil {
		return values{}, err
	}
	return split("", all, masked), nil
}

// split keeps a list in one piece, since a merge replaces lists.
func split(prefix string, all, masked tree) values {
	v := values{public: tree{}, secret: tree{}}
	for _, key := range slices.Sorted(maps.Keys(all)) {
		branch, isBranch := all[key].(tree)
		maskedBranch, stillBranch := masked[key].(tree)
		switch _, judged := masked[key]; {
		case judged && !strings.Contains(fmt.Sprint(masked[key]), mask.Redacted):
			v.public[key] = all[key]
		case isBranch && stillBranch:
			below := split(prefix+key+".", branch, maskedBranch)
			if len(below.public) > 0 {
				v.public[key] = below.public
			}
			v.secret[key], v.names = below.secret, append(v.names, below.names...)
		default:
			v.secret[key], v.names = all[key], append(v.names, prefix+key)
		}
	}
	return v
}
