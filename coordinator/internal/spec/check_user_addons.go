package spec

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// maxUserAddons bounds the steps, and with them the metrics' series.
const maxUserAddons = 64

// placedAddon is a user's addon with its place in the file.
type placedAddon struct {
	UserAddon
	path string
}

func (r *reader) checkUserAddons(a PlatformAddons) {
	for _, name := range slices.Sorted(maps.Keys(a.Overrides)) {
		r.checkOverride(name, a.Overrides[name])
	}
	var all []placedAddon
	for i, chart := range a.Charts {
		all = append(all, placedAddon{chart, fmt.Sprintf("addons.charts[%d]", i)})
		r.checkChart(all[len(all)-1])
	}
	for i, manifest := range a.Manifests {
		all = append(all, placedAddon{manifest, fmt.Sprintf("addons.manifests[%d]", i)})
		r.checkManifest(all[len(all)-1])
	}
	if len(all) > maxUserAddons {
		r.fail(all[maxUserAddons].path, "is one more than the %d charts and manifests that Furrow takes; leave the rest to Flux", maxUserAddons)
		return
	}
	r.checkDependencies(all, r.checkAddonNames(all))
}

// given lists the keys that are set.
func (s AddonSource) given() []string {
	set := map[string]bool{
		"version": s.Version != "", "repository": s.Repository != "", "url": s.URL != "",
		"path": !s.Path.IsZero(), "values": s.Values != "", "valuesFile": !s.ValuesFile.IsZero(),
	}
	return slices.DeleteFunc(slices.Sorted(maps.Keys(set)), func(name string) bool { return !set[name] })
}

func (r *reader) checkOverride(name string, o AddonSource) {
	path := "addons.overrides." + name
	allowed, known := overridable()[name]
	for _, given := range o.given() {
		switch {
		case !known:
		case len(allowed) == 0:
			r.fail(join(path, given), "does not apply: %s is made from the cluster file's own keys; remove it", name)
		case !slices.Contains(allowed, given):
			r.fail(join(path, given), "does not apply to %s; use %s", name, strings.Join(allowed, ", "))
		case !o.Path.IsZero() && (given == "repository" || given == "url"):
			r.fail(join(path, given), "is a second source beside path; keep one of the two")
		}
	}
}

func (r *reader) checkChart(c placedAddon) {
	if !r.sound(c.path+".repository", c.path+".path", c.path+".version") {
		return
	}
	switch local := !c.Path.IsZero(); {
	case local == (c.Repository != ""):
		r.fail(c.path, "needs one source; set either repository or path")
	case !local && c.Version == "":
		r.fail(c.path+".version", "is missing; set the chart's exact version, so that every run installs the same")
	case local && c.Chart != "":
		r.note(c.path+".chart", "has no effect beside path; remove it")
	}
}

func (r *reader) checkManifest(m placedAddon) {
	if r.sound(m.path+".url", m.path+".path", m.path+".inline") && len(m.given())+min(1, len(m.Inline)) != 1 {
		r.fail(m.path, "needs one source; set one of url, path and inline")
	}
	for i, document := range m.Inline {
		path, object := fmt.Sprintf("%s.inline[%d]", m.path, i), document.Map()
		metadata, _ := object["metadata"].(map[string]any)
		if r.sound(path) && (object["apiVersion"] == nil || object["kind"] == nil || metadata["name"] == nil) {
			r.fail(path, "is not a Kubernetes object; give it apiVersion, kind and metadata.name")
		}
	}
}

// checkAddonNames returns the addons whose names are sound, by name.
func (r *reader) checkAddonNames(all []placedAddon) map[string]placedAddon {
	// The coordinator's pods go by that name in findings.
	steps := slices.Concat(r.root.find("diagnosis").find("deadlines").names, []string{"coordinator"})
	named := map[string]placedAddon{}
	for _, a := range all {
		switch first, taken := named[a.Name]; {
		case a.Name == "":
		case slices.Contains(CatalogueNames(), a.Name):
			r.fail(a.path+".name", "%s is one of Furrow's own addons; choose another name, or change that one in addons.overrides", a.Name)
		case slices.Contains(steps, a.Name):
			r.fail(a.path+".name", "%s is the name of one of Furrow's steps; choose another", a.Name)
		case taken:
			r.fail(a.path+".name", "%s is already the name of %s; choose another", a.Name, first.path)
		default:
			named[a.Name] = a
		}
	}
	return named
}

// find returns a copy of the block's key of that name, or the zero key.
func (k key) find(name string) key {
	for _, child := range k.keys {
		if child.name == name {
			child.names = slices.Clone(child.names)
			return child
		}
	}
	return key{}
}

func (r *reader) checkDependencies(all []placedAddon, named map[string]placedAddon) {
	known := slices.Concat(CatalogueNames(), slices.Sorted(maps.Keys(named)))
	visited := map[string]bool{}
	var visit func(a placedAddon, trail []string)
	visit = func(a placedAddon, trail []string) {
		visited[a.path], trail = true, append(slices.Clip(trail), a.Name)
		for i, name := range a.DependsOn {
			path := fmt.Sprintf("%s.dependsOn[%d]", a.path, i)
			switch next, users := named[name]; {
			case name == "":
			case !slices.Contains(known, name):
				fix := "use one of " + strings.Join(known, ", ")
				if near := nearest(name, known); near != "" {
					fix = "did you mean " + near + "?"
				}
				r.fail(path, "no addon is called %s; %s", name, fix)
			case users && slices.Contains(trail, name):
				r.fail(path, "closes a cycle: %s -> %s; remove one of these dependencies", strings.Join(trail[slices.Index(trail, name):], " -> "), name)
			case users && !visited[next.path]:
				visit(next, trail)
			}
		}
	}
	for _, a := range all {
		if !visited[a.path] {
			visit(a, nil)
		}
	}
}
