package spec

import (
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// reader walks a YAML document along the tree of keys. It yields plain data with exact key names and parsed values,
// and leaves out what is unset or refused.
type reader struct {
	*report
	root key
	// dir is where relative paths start.
	dir string
	// contents holds the local files read so far. It is nil when the disk must not be touched.
	contents Contents
	// places holds where each key is written, by path.
	places map[string]position
	// refused holds the paths that have a problem, so that checks do not report its consequences.
	refused map[string]bool
}

func (r *reader) read(k key, path string, n *yaml.Node) any {
	switch {
	case r.full():
		return nil
	case n == nil || isNull(n):
		return r.readAbsent(k, path)
	case k.noEffect != "":
		r.note(path, "has no effect: %s; remove it", k.noEffect)
		if k.scalar != nil && n.Kind != yaml.ScalarNode {
			r.fail(path, "must be a single value; put it in quotes")
		}
		return nil
	case hasCustomTag(n):
		r.fail(path, "YAML tags are not supported; remove the tag, or quote a value that starts with !")
	case k.form != nil:
		return k.form.read(r, path, n)
	case k.scalar != nil && n.Kind == yaml.ScalarNode:
		return r.readScalar(k, path, n.Value)
	case k.scalar != nil:
		r.fail(path, "must be a single value, not a list or block; write it after the colon, and check the indentation below")
	case k.item != nil:
		return r.readList(k, path, n)
	case n.Kind != yaml.MappingNode && k.entry != nil:
		r.fail(path, `must be a block; write indented "name: value" lines below it`)
	case n.Kind != yaml.MappingNode:
		r.fail(path, `must be a block; write indented "key: value" lines, with the keys %s`, strings.Join(k.keyNames(), ", "))
	case k.entry != nil:
		return r.readTable(k, path, n)
	default:
		return r.readBlock(k, path, r.pairs(path, n))
	}
	return nil
}

func (r *reader) readAbsent(k key, path string) any {
	switch {
	case k.keys != nil:
		return r.readBlock(k, path, nil)
	case k.fallback != "":
		return r.readScalar(k, path, k.fallback)
	case k.required && r.sound(path):
		r.fail(path, "is missing or empty; set it (%s)", strings.TrimSuffix(k.help, "."))
	}
	return nil
}

func (r *reader) readScalar(k key, path, text string) any {
	text = trim(text)
	err := checkText(text)
	var parsed any
	if err == nil {
		parsed, err = k.scalar.parse(text)
	}
	if err != nil {
		r.fail(path, "%s", err)
		return nil
	}
	return parsed
}

func (r *reader) readBlock(k key, path string, pairs []pair) any {
	given := map[string]pair{}
	var unknown []pair
	for _, p := range pairs {
		if name, known := lookup(k.keyNames(), p.name); known {
			given[name] = p
		} else {
			unknown = append(unknown, p)
		}
	}
	for _, p := range unknown {
		// A misspelt key is read as the one meant, so that its own problems show and it is not also called missing.
		if meant := r.unknownKey(k, path, p); meant != "" && given[meant].value == nil {
			given[meant] = p
		}
	}
	values := map[string]any{}
	for _, child := range k.keys {
		childPath := join(path, child.name)
		p, written := given[child.name]
		if written {
			r.places[childPath] = p.at
		}
		if v := r.read(child, childPath, p.value); v != nil {
			values[child.name] = v
		}
	}
	return values
}

func (r *reader) unknownKey(in key, path string, p pair) (meant string) {
	if r.full() || path == "" && (strings.HasPrefix(strings.ToLower(p.name), "x-") || p.name == "$schema") {
		return ""
	}
	if name, _, glued := strings.Cut(p.name, ":"); glued { // the rest is a value, and may be a password
		r.failAt(p.at, join(path, printable(name)), "runs into its value; put a plain space after the colon")
		r.refused[join(path, name)] = true
		return ""
	}
	fix, meant := explainUnknown(r.root, in, p.name)
	if path == "" && meant == "" && r.root.homes("", p.name) == nil && holdsAnchors(p.value) {
		r.noteAt(p.at, printable(p.name), "has no effect but to define anchors; start its name with x- to say so")
		return ""
	}
	r.failAt(p.at, join(path, printable(p.name)), "unknown key; %s", fix)
	return meant
}

// holdsAnchors reports whether the node is anchored, or is a collection of anchored nodes.
func holdsAnchors(n *yaml.Node) bool {
	return n.Anchor != "" || slices.ContainsFunc(n.Content, func(child *yaml.Node) bool { return child.Anchor != "" })
}

func (r *reader) readList(k key, path string, n *yaml.Node) any {
	items := n.Content
	if n.Kind == yaml.ScalarNode && (k.item.scalar != nil || k.item.form != nil) {
		items = []*yaml.Node{n}
	} else if n.Kind != yaml.SequenceNode {
		r.fail(path, `must be a list; start each item with "- " on a line of its own`)
		return nil
	}
	var values []any
	for i, item := range items {
		itemPath := fmt.Sprintf("%s[%d]", path, i)
		r.places[itemPath] = positionOf(item)
		if isNull(unalias(item)) {
			r.fail(itemPath, "is empty; fill it in, or remove its dash")
			values = append(values, nil)
			continue
		}
		values = append(values, r.read(*k.item, itemPath, unalias(item)))
	}
	return values
}

func (r *reader) readTable(k key, path string, n *yaml.Node) any {
	values := map[string]any{}
	for _, p := range r.pairs(path, n) {
		name, known := lookup(k.names, p.name)
		entryPath := join(path, printable(name))
		r.places[entryPath] = p.at
		if r.full() {
			break
		}
		if !known && k.names != nil {
			fix := "use one of " + strings.Join(k.names, ", ")
			if near := nearest(name, k.names); near != "" {
				fix = "did you mean " + near + "?"
			}
			r.fail(entryPath, "unknown name; %s", fix)
		} else if printable(name) != name {
			r.fail(entryPath, "is not a name; write letters, digits and dashes")
		}
		if v := r.read(*k.entry, entryPath, p.value); v != nil {
			values[name] = v
		}
	}
	if len(values) == 0 {
		return nil
	}
	return values
}

// lookup returns the proper spelling of a name that may be in another letter case.
func lookup(names []string, name string) (proper string, found bool) {
	if i := slices.IndexFunc(names, func(n string) bool { return strings.EqualFold(n, name) }); i >= 0 {
		return names[i], true
	}
	return name, false
}

// place returns where a key is written, or else the nearest block around it.
func (r *reader) place(path string) position {
	for ; path != ""; path = parent(path) {
		if at, written := r.places[path]; written {
			return at
		}
	}
	return position{1, 1}
}

func parent(path string) string { return path[:max(0, strings.LastIndexAny(path, ".["))] }

func (r *reader) fail(path, format string, args ...any) {
	r.refused[path] = true
	r.failAt(r.place(path), path, format, args...)
}

func (r *reader) note(path, format string, args ...any) {
	r.noteAt(r.place(path), path, format, args...)
}

// sound reports whether none of the keys, nor a block around one, has a problem.
func (r *reader) sound(paths ...string) bool {
	for _, path := range paths {
		for ; path != ""; path = parent(path) {
			if r.refused[path] {
				return false
			}
		}
	}
	return true
}
