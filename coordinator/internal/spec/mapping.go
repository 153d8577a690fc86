package spec

import (
	"strings"

	"go.yaml.in/yaml/v3"
)

// pair is one key of a YAML mapping, with its value.
type pair struct {
	name  string
	at    position
	value *yaml.Node
}

// pairs lists a mapping's keys: its own, then those that merges (<<) add. It reports duplicates, in any letter case.
func (r *reader) pairs(path string, mapping *yaml.Node) []pair {
	return r.pairsBy(strings.ToLower, path, mapping)
}

// exactPairs is pairs for names in which letter case counts.
func (r *reader) exactPairs(path string, mapping *yaml.Node) []pair {
	return r.pairsBy(func(name string) string { return name }, path, mapping)
}

func (r *reader) pairsBy(identity func(string) string, path string, mapping *yaml.Node) []pair {
	var own, merged []pair
	seen := map[string]position{}
	for i := 0; i+1 < len(mapping.Content) && !r.full(); i += 2 {
		name, at, content := unalias(mapping.Content[i]), positionOf(mapping.Content[i]), unalias(mapping.Content[i+1])
		if name.Kind != yaml.ScalarNode {
			r.failAt(at, path, "a list or block is used as a key; write a plain name, and fill in any {{ template }}")
			continue
		}
		p := pair{name: trim(name.Value), at: at, value: content}
		if first, duplicate := seen[identity(p.name)]; duplicate {
			r.failAt(at, join(path, printable(p.name)), "duplicate key, already set on line %d; keep one of the two", first.line)
			continue
		}
		seen[identity(p.name)] = at
		if name.ShortTag() == "!!merge" {
			merged = r.merged(identity, path, p)
		} else {
			own = append(own, p)
		}
	}
	for _, p := range merged {
		if _, overridden := seen[identity(p.name)]; !overridden {
			seen[identity(p.name)] = p.at
			own = append(own, p)
		}
	}
	return own
}

func (r *reader) merged(identity func(string) string, path string, merge pair) []pair {
	sources := []*yaml.Node{merge.value}
	if merge.value.Kind == yaml.SequenceNode {
		sources = merge.value.Content
	}
	var merged []pair
	for _, source := range sources {
		if source = unalias(source); source.Kind != yaml.MappingNode {
			r.failAt(merge.at, path, "<< can merge only blocks of keys; write <<: *name, with &name on a block")
			continue
		}
		merged = append(merged, r.pairsBy(identity, path, source)...)
	}
	return merged
}

// printable quotes a name from the file unless it is plain.
func printable(name string) string {
	if quoted := quote(name); quoted != `"`+name+`"` || name == "" {
		return quoted
	}
	return name
}
