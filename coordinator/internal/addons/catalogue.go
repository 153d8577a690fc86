package addons

import (
	"fmt"
	"slices"

	"sigs.k8s.io/yaml"

	"github.com/furrow-dev/furrow/coordinator/internal/spec"
)

// entry is an item of catalogue.yaml. Manifest and Values name files beside it.
type entry struct {
	Name      string `json:"name"`
	Enabled   bool   `json:"enabled"`
	Namespace string `json:"namespace"`
	// PodSecurity is the level enforced in the namespace. When it is empty the namespace is left alone.
	PodSecurity string    `json:"podSecurity"`
	DependsOn   []string  `json:"dependsOn"`
	Manifest    string    `json:"manifest"`
	Chart       Chart     `json:"chart"`
	Values      string    `json:"values"`
	Ready       readiness `json:"ready"`
	Proof       proof     `json:"proof"`
}

// Plan returns the addons that a cluster gets, each after those that it depends on.
func Plan(s spec.Spec) ([]Addon, error) {
	cluster := shapeOf(s)
	catalogue, err := cluster.render("catalogue.yaml")
	if err != nil {
		return nil, err
	}
	var entries []entry
	if err := yaml.UnmarshalStrict(catalogue, &entries); err != nil {
		return nil, fmt.Errorf("read the addon catalogue: %w", err)
	}
	return resolve(entries, cluster)
}

func resolve(entries []entry, cluster shape) ([]Addon, error) {
	var plan []Addon
	enabled := map[string]bool{}
	for _, e := range entries {
		for _, name := range e.DependsOn {
			if _, earlier := enabled[name]; !earlier {
				return nil, fmt.Errorf("plan %s: it depends on %s, which is not listed before it", e.Name, name)
			}
		}
		if enabled[e.Name] = e.Enabled; !e.Enabled {
			continue
		}
		addon := Addon{
			Name: e.Name, Namespace: e.Namespace, Chart: e.Chart,
			DependsOn: slices.DeleteFunc(e.DependsOn, func(name string) bool { return !enabled[name] }),
			manifest:  e.Manifest, podSecurity: e.PodSecurity, ready: e.Ready, proof: e.Proof, shape: cluster,
		}
		if e.Values != "" {
			values, err := cluster.render(e.Values)
			if err != nil {
				return nil, err
			}
			// As JSON the keys are sorted and the comments gone, so neither affects the digest.
			if addon.Values, err = yaml.YAMLToJSONStrict(values); err != nil {
				return nil, fmt.Errorf("read %s: %w", e.Values, err)
			}
		}
		plan = append(plan, addon)
	}
	return plan, nil
}
