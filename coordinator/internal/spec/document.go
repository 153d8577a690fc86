package spec

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Document is a free-form block of YAML, such as Helm values, held as canonical JSON: one object, with sorted keys and
// no spaces. It is empty when unset. In a Spec's JSON it is the object itself.
type Document string

// Map decodes the document into a new map, which is empty when the document is. Numbers are float64, as in Helm.
func (d Document) Map() map[string]any {
	values := map[string]any{}
	_ = json.Unmarshal([]byte(d), &values) // only the empty document fails
	return values
}

// MarshalJSON implements json.Marshaler.
func (d Document) MarshalJSON() ([]byte, error) {
	if d == "" {
		return []byte("{}"), nil
	}
	return []byte(d), nil
}

// UnmarshalJSON implements json.Unmarshaler.
func (d *Document) UnmarshalJSON(data []byte) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	var values map[string]any
	if err := decoder.Decode(&values); err != nil || len(values) == 0 {
		*d = ""
		return err
	}
	canonical, err := json.Marshal(values)
	*d = Document(canonical)
	return err
}

func (d Document) summary() string {
	if d == "" {
		return ""
	}
	return shortDigest(digestOf([]byte(d)))
}

// Documents lists the spec's free-form documents, in no order.
func (s Spec) Documents() (documents []Document) {
	visit(reflect.ValueOf(s), func(d Document) {
		if d != "" {
			documents = append(documents, d)
		}
	})
	return documents
}

// freeForm is a key that holds any block of YAML, or text that is one, and resolves to a Document. Unlike in the rest
// of the file, letter case, quotes and null count in it, as they do for Helm and kubectl.
func freeForm(name, help string) key {
	schema := schemaNode{AnyOf: []schemaNode{{Type: "object"}, {Type: "string"}}}
	return key{name: name, help: help, form: &form{read: (*reader).readDocument, schema: schema}}
}

func (r *reader) readDocument(path string, n *yaml.Node) any {
	if n.Kind == yaml.ScalarNode {
		if n = r.parseEmbedded(path, n); n == nil {
			return nil
		}
	}
	if n.Kind != yaml.MappingNode {
		r.fail(path, `must be a block; write indented "key: value" lines below it`)
		return nil
	}
	before := len(r.problems)
	values := r.readFree(path, n)
	if len(r.problems) > before {
		r.refused[path] = true
		return nil
	}
	return values
}

// parseEmbedded parses YAML that is written as text, and puts its nodes at the text's place in the file.
func (r *reader) parseEmbedded(path string, text *yaml.Node) *yaml.Node {
	decoder := yaml.NewDecoder(strings.NewReader(text.Value))
	var first, second yaml.Node
	if decoder.Decode(&first) != nil {
		r.fail(path, `is text that is not YAML; write indented "key: value" lines below the key`)
		return nil
	}
	if !errors.Is(decoder.Decode(&second), io.EOF) {
		r.fail(path, "holds more than one YAML document; write each as an item of its own, or put them in a file")
		return nil
	}
	for pending := []*yaml.Node{&first}; len(pending) > 0; pending = append(pending[1:], pending[0].Content...) {
		if text.Style == yaml.LiteralStyle {
			pending[0].Line += text.Line
		} else {
			pending[0].Line = text.Line
		}
	}
	if !r.withinLimits(first.Content[0]) {
		r.refused[path] = true
		return nil
	}
	return first.Content[0]
}

func (r *reader) readFree(path string, n *yaml.Node) any {
	switch {
	case r.full():
		return nil
	case hasCustomTag(n):
		r.failAt(positionOf(n), path, "YAML tags are not supported; remove the tag, or quote a value that starts with !")
		return nil
	case n.Kind == yaml.MappingNode:
		values := map[string]any{}
		for _, p := range r.exactPairs(path, n) {
			values[p.name] = r.readFree(join(path, printable(p.name)), p.value)
		}
		return values
	case n.Kind == yaml.SequenceNode:
		values := make([]any, len(n.Content))
		for i, item := range n.Content {
			values[i] = r.readFree(fmt.Sprintf("%s[%d]", path, i), unalias(item))
		}
		return values
	}
	v, err := freeScalar(n)
	if err != nil {
		r.failAt(positionOf(n), path, "%s", err)
	}
	return v
}

func freeScalar(n *yaml.Node) (any, error) {
	// Helm and kubectl read YAML 1.1, in which these words are booleans.
	word := slices.Index([]string{"yes", "Yes", "YES", "on", "On", "ON", "no", "No", "NO", "off", "Off", "OFF"}, n.Value)
	switch tag := n.ShortTag(); {
	case word >= 0 && n.Style == 0:
		return word < 6, nil
	case strings.ContainsRune(n.Value, '\uFFFD'):
		return nil, errors.New("holds bytes that are not UTF-8; save the file as UTF-8")
	case tag == "!!str" || tag == "!!timestamp" || tag == "!!merge":
		return n.Value, nil
	}
	var v any
	err := n.Decode(&v)
	if number, ok := v.(float64); err != nil || ok && (math.IsInf(number, 0) || math.IsNaN(number)) {
		return nil, errors.New("is not a value that JSON can hold; put it in quotes")
	}
	return v, nil
}
