package spec

import (
	"encoding/json"
	"fmt"
)

// schemaNode is the part of JSON Schema that the cluster file needs.
type schemaNode struct {
	Dialect           string                `json:"$schema,omitempty"`
	Title             string                `json:"title,omitempty"`
	Description       string                `json:"description,omitempty"`
	Type              string                `json:"type,omitempty"`
	Default           string                `json:"default,omitempty"`
	Enum              []string              `json:"enum,omitempty"`
	Const             *int                  `json:"const,omitempty"`
	Pattern           string                `json:"pattern,omitempty"`
	Minimum           *int                  `json:"minimum,omitempty"`
	Maximum           *int                  `json:"maximum,omitempty"`
	AnyOf             []schemaNode          `json:"anyOf,omitempty"`
	Items             *schemaNode           `json:"items,omitempty"`
	Required          []string              `json:"required,omitempty"`
	Properties        map[string]schemaNode `json:"properties,omitempty"`
	PatternProperties map[string]schemaNode `json:"patternProperties,omitempty"`
	// Additional is false or a schemaNode.
	Additional any `json:"additionalProperties,omitempty"`
}

// Schema returns a JSON Schema of the cluster file, for editors. It describes the clean spelling of each key and
// value; the reader accepts more spellings and checks more. With WithDiagnosisKeys it lists those names too.
func Schema(opts ...Option) ([]byte, error) {
	root := fileKeys(collect(opts)).schema()
	root.Dialect = "http://json-schema.org/draft-07/schema#"
	root.Title = "Furrow cluster file"
	root.PatternProperties = map[string]schemaNode{`^(x-|\$schema$)`: {Description: "Not read: a place for YAML anchors."}}
	data, err := json.MarshalIndent(root, "", "  ")
	if err != nil {
		return nil, fmt.Errorf("encode schema: %w", err)
	}
	return append(data, '\n'), nil
}

func (k key) schema() schemaNode {
	var s schemaNode
	switch {
	case k.form != nil:
		s = k.form.schema
	case k.scalar != nil:
		s = k.scalar.schema
	case k.item != nil:
		s = schemaNode{Type: "array", Items: new(k.item.schema())}
	case k.entry != nil && k.names == nil:
		s = schemaNode{Type: "object", Additional: k.entry.schema()}
	case k.entry != nil || k.keys != nil:
		s = schemaNode{Type: "object", Additional: false, Properties: map[string]schemaNode{}}
	}
	for _, name := range k.names {
		s.Properties[name] = k.entry.schema()
	}
	for _, child := range k.keys {
		s.Properties[child.name] = child.schema()
		if child.required {
			s.Required = append(s.Required, child.name)
		}
	}
	s.Description, s.Default = k.help, k.fallback
	return s
}
