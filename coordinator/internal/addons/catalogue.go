package addons

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/furrow-dev/furrow/coordinator/internal/spec"
)

// versionMark stands for the version in the URL of a catalogue's manifest.
const versionMark = "VERSION"

// entry is an item of catalogue.yaml. Values and a manifest's template name files beside it.
type entry struct {
	Name      string `json:"name"`
	Enabled   bool   `json:"enabled"`
	Namespace string `json:"namespace"`
	// OtherNamespaces must exist too.
	OtherNamespaces []string `json:"otherNamespaces"`
	// PodSecurity is the level enforced in the namespace. When it is empty the namespace is left alone.
	PodSecurity string   `json:"podSecurity"`
	DependsOn   []string `json:"dependsOn"`
	Manifest    Manifest `json:"manifest"`
	Chart       Chart    `json:"chart"`
	// Stepwise says that upstream supports upgrades of one minor version at a time, and no downgrade.
	Stepwise bool      `json:"stepwise"`
	Provider provider  `json:"provider"`
	Values   string    `json:"values"`
	Ready    readiness `json:"ready"`
	Proof    proof     `json:"proof"`
	// RandomSecret is made before the addon is installed.
	RandomSecret randomSecret `json:"randomSecret"`
}

// Names lists every addon of the catalogue, whether or not a cluster gets it.
func Names() []string { return spec.CatalogueNames() }

// Plan returns the addons that a cluster gets, each after those that it depends on.
func Plan(s spec.Spec) ([]Addon, error) {
	cluster := shapeOf(s)
	entries, err := cluster.catalogue()
	if err != nil {
		return nil, err
	}
	plan, err := resolve(entries, cluster)
	if err != nil {
		return nil, err
	}
	plan = append(plan, userAddons(cluster)...)
	if s.Addons.GitOps.URL != "" {
		putLast(plan, Flux)
	}
	return inOrder(plan)
}

func (s shape) catalogue() ([]entry, error) {
	catalogue, err := s.render("catalogue.yaml")
	if err != nil {
		return nil, err
	}
	var entries []entry
	if err := yaml.UnmarshalStrict(catalogue, &entries); err != nil {
		return nil, fmt.Errorf("read the addon catalogue: %w", err)
	}
	return entries, nil
}

// resolve makes addons of the entries that are enabled.
func resolve(entries []entry, cluster shape) ([]Addon, error) {
	var plan []Addon
	listed := map[string]bool{}
	for _, e := range entries {
		for _, name := range e.DependsOn {
			if !listed[name] {
				return nil, fmt.Errorf("plan %s: it depends on %s, which is not listed before it", e.Name, name)
			}
		}
		if listed[e.Name] = true; !e.Enabled {
			continue
		}
		addon := Addon{
			Name: e.Name, Namespace: e.Namespace, DependsOn: e.DependsOn, Chart: e.Chart, Manifest: e.Manifest,
			otherNamespaces: e.OtherNamespaces, podSecurity: e.PodSecurity, stepwise: e.Stepwise,
			provider: e.Provider, randomSecret: e.RandomSecret, ready: e.Ready, proof: e.Proof, shape: cluster,
		}
		addon.takeSource(cluster.Addons.Overrides[e.Name])
		if err := addon.takeValues(e.Values); err != nil {
			return nil, err
		}
		plan = append(plan, addon)
	}
	return plan, nil
}

// takeSource lays what the cluster file says over where the addon comes from.
func (a *Addon) takeSource(o spec.AddonSource) {
	a.override = o
	if a.IsChart() {
		a.Chart.Repository, a.Chart.Version = cmp.Or(o.Repository, a.Chart.Repository), cmp.Or(o.Version, a.Chart.Version)
		if !o.Path.IsZero() {
			a.Chart = Chart{Name: a.Chart.Name, Version: o.Version, File: o.Path}
		}
		return
	}
	m := &a.Manifest
	if o.Version != "" {
		m.Version = "v" + strings.TrimPrefix(o.Version, "v") // as all of them are tagged
	}
	m.URL, a.shape.Version = strings.ReplaceAll(m.URL, versionMark, m.Version), m.Version
	if o.URL != "" || !o.Path.IsZero() {
		*m = Manifest{URL: o.URL, File: o.Path, Version: m.Version}
	}
}

// takeValues renders the catalogue's file of values, if any, and lays the inline ones over it.
func (a *Addon) takeValues(file string) error {
	if file != "" {
		values, err := a.shape.render(file)
		if err != nil {
			return err
		}
		// As JSON the keys are sorted and the comments gone, so neither affects the digest.
		if a.Values, err = yaml.YAMLToJSONStrict(values); err != nil {
			return fmt.Errorf("read %s: %w", file, err)
		}
	}
	if a.override.Values == "" {
		return nil
	}
	var err error
	if a.Values, err = mergeValues(a.Values, []byte(a.override.Values)); err != nil {
		return fmt.Errorf("read the values of %s: %w", a.Name, err)
	}
	return nil
}

// userAddons lists the cluster file's own. Their pods and hooks need a network, so all follow Cilium.
func userAddons(cluster shape) []Addon {
	var plan []Addon
	for i, u := range slices.Concat(cluster.Addons.Charts, cluster.Addons.Manifests) {
		addon := Addon{
			Name: u.Name, User: true, DependsOn: append([]string{Cilium}, u.DependsOn...),
			podSecurity: u.PodSecurity, ready: readiness{Live: true}, shape: cluster,
		}
		if i < len(cluster.Addons.Charts) {
			addon.Namespace, addon.Chart.Name, addon.Values = cmp.Or(u.Namespace, u.Name), cmp.Or(u.Chart, u.Name), []byte(cmp.Or(u.Values, "{}"))
		} else {
			addon.Namespace, addon.Manifest.Inline = cmp.Or(u.Namespace, "default"), u.Inline
		}
		addon.takeSource(u.AddonSource)
		plan = append(plan, addon)
	}
	return plan
}

// putLast makes an addon depend on every other that does not depend on it.
func putLast(plan []Addon, name string) {
	last := slices.IndexFunc(plan, func(a Addon) bool { return a.Name == name })
	if last < 0 {
		return
	}
	later := map[string]bool{name: true}
	for range plan {
		for _, addon := range plan {
			later[addon.Name] = later[addon.Name] || slices.ContainsFunc(addon.DependsOn, func(n string) bool { return later[n] })
		}
	}
	for _, addon := range plan {
		if !later[addon.Name] {
			plan[last].DependsOn = append(plan[last].DependsOn, addon.Name)
		}
	}
}

// inOrder sorts addons after their dependencies, and drops the dependencies that the cluster does not get.
func inOrder(plan []Addon) ([]Addon, error) {
	planned := map[string]bool{}
	for _, addon := range plan {
		if planned[addon.Name] {
			return nil, fmt.Errorf("plan %s: two addons have that name", addon.Name)
		}
		planned[addon.Name] = true
	}
	var ordered []Addon
	placed := map[string]bool{}
	for len(plan) > 0 {
		next := slices.IndexFunc(plan, func(a Addon) bool {
			return !slices.ContainsFunc(a.DependsOn, func(name string) bool { return planned[name] && !placed[name] })
		})
		if next < 0 {
			return nil, fmt.Errorf("plan %s: its dependencies form a cycle", plan[0].Name)
		}
		addon, wanted := plan[next], plan[next].DependsOn
		addon.DependsOn = nil
		for _, name := range wanted {
			if planned[name] && !slices.Contains(addon.DependsOn, name) {
				addon.DependsOn = append(addon.DependsOn, name)
			}
		}
		ordered, placed[addon.Name], plan = append(ordered, addon), true, slices.Delete(plan, next, next+1)
	}
	return ordered, nil
}
