// Package mask hides the secrets in YAML that users wrote, such as Helm values and Talos patches. It goes by names and
// shapes, so it cannot know a secret that is kept under an innocent name.
package mask

import (
	"bytes"
	"errors"
	"io"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	convert "sigs.k8s.io/yaml"
)

// Redacted stands where a secret was.
const Redacted = "[redacted]"

const secretWords = `password|passwd|passphrase|secret|token|credential|(?:api|access|private|license|encryption|signing|master|auth)[-_]?key`

var (
	secretName = regexp.MustCompile(`(?i)` + secretWords + `|(?:^|[-_.])(?:key|keys|pass|pwd|auth|authorization|dsn|crt|ca|contents?)$|(?-i:[a-z]Keys?$)|dockerconfig`)
	// pointer matches names whose value says where a secret is, or how it is used.
	pointer = regexp.MustCompile(`(?i)(?:name|namespace|ref|file|path|ttl|enabled|topologykey|labelkeys?|pullsecrets?)$|^(?:existing|automount)`)
	// The first group of each shape is the secret.
	shapes = []*regexp.Regexp{
		regexp.MustCompile(`://[^/\s:@"]*:([^/\s"]+)@`),
		regexp.MustCompile(`(?s)(-----BEGIN [A-Z0-9 ]*PRIVATE KEY-----.*?(?:-----END [A-Z0-9 ]*-----|$))`),
		regexp.MustCompile(`(?i)(?:` + secretWords + `)"?(?:[ \t]*=[ \t]*|:[ \t]+|":)("[^"\n]+"|[^\s&"]+)`),
		regexp.MustCompile(`(?i)name: *\S*(?:` + secretWords + `)\S*\s+value: *(.+)`),
		regexp.MustCompile(`(?:Bearer|Basic) ([\w.~+/=-]{8,})`),
	}
)

// YAML returns the documents in block style, with their secrets masked and without comments. JSON is YAML too.
func YAML(text []byte) ([]byte, error) {
	documents, err := parse(text)
	if err != nil {
		return nil, err
	}
	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	for _, document := range documents {
		new(finder).walk(document, false)
		if err := encoder.Encode(plain(document)); err != nil {
			return nil, err
		}
	}
	if len(documents) > 0 {
		err = encoder.Close()
	}
	return out.Bytes(), err
}

// JSON is YAML for one JSON value.
func JSON(text []byte) ([]byte, error) {
	masked, err := YAML(text)
	if err != nil {
		return nil, err
	}
	return convert.YAMLToJSON(masked)
}

// Line masks what has a secret's shape in plain text, such as the password in a URL.
func Line(text string) string {
	n := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: text}
	new(finder).scalar(n, false)
	return n.Value
}

// Secrets lists what YAML would mask. Of text that is not YAML, it lists what has a secret's shape.
func Secrets(text []byte) []string {
	documents, err := parse(text)
	if err != nil {
		documents = []*yaml.Node{{Kind: yaml.ScalarNode, Value: string(text)}}
	}
	var f finder
	for _, document := range documents {
		f.walk(document, false)
	}
	return f.found
}

// Text masks the secrets in a message. It passes over those so short that they would blot out ordinary words.
func Text(text string, secrets []string) string {
	const shortest = 6
	for _, secret := range secrets {
		if len(secret) >= shortest {
			text = strings.ReplaceAll(text, secret, Redacted)
		}
	}
	return text
}

// plain drops the node's comments and styles, in place. Strings keep the quotes that any YAML reader needs.
func plain(n *yaml.Node) *yaml.Node {
	n.HeadComment, n.LineComment, n.FootComment = "", "", ""
	oldBoolean := slices.Contains([]string{"y", "n", "yes", "no", "on", "off"}, strings.ToLower(n.Value))
	if !oldBoolean {
		n.Style = 0
	}
	for _, child := range n.Content {
		plain(child)
	}
	return n
}

func parse(text []byte) (documents []*yaml.Node, err error) {
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		document := new(yaml.Node)
		if err := decoder.Decode(document); errors.Is(err, io.EOF) {
			return documents, nil
		} else if err != nil {
			return nil, errors.New("mask secrets: the text is not YAML") // the parser's own message may quote it
		}
		documents = append(documents, document)
	}
}

// finder masks secrets in place, and keeps them.
type finder struct{ found []string }

// walk masks every value below n if secret is set.
func (f *finder) walk(n *yaml.Node, secret bool) {
	switch n.Kind {
	case yaml.ScalarNode:
		f.scalar(n, secret)
	case yaml.AliasNode:
		if anchored := n.Alias; secret && anchored != nil {
			n.Alias = nil // so that an alias inside its own anchor ends the walk
			f.walk(anchored, true)
		}
	case yaml.MappingNode:
		fields := map[string]string{}
		for pair := range slices.Chunk(n.Content, 2) {
			fields[pair[0].Value] = pair[1].Value
		}
		for pair := range slices.Chunk(n.Content, 2) {
			f.walk(pair[1], holdsSecret(pair[0].Value, pair[1], fields, secret))
		}
	default:
		for i, child := range n.Content {
			flag := ""
			if i > 0 && strings.HasPrefix(n.Content[i-1].Value, "--") && !strings.HasPrefix(child.Value, "-") {
				flag = n.Content[i-1].Value
			}
			f.walk(child, secret || !strings.Contains(flag, "=") && named(flag))
		}
	}
}

func named(name string) bool { return secretName.MatchString(name) && !pointer.MatchString(name) }

// holdsSecret judges one field of a mapping. fields holds its siblings, and inherited is the verdict on the mapping.
func holdsSecret(name string, value *yaml.Node, fields map[string]string, inherited bool) bool {
	has := func(field string) bool { _, ok := fields[field]; return ok }
	switch {
	case fields["kind"] == "Secret" && (name == "data" || name == "stringData"):
		return true
	case name == "value" && has("name"):
		return inherited || named(fields["name"])
	case name == "key" && (has("effect") || has("operator")): // of a taint or a selector
		return false
	case value.Kind == yaml.MappingNode && strings.EqualFold(name, "auth"): // its fields have names of their own
		return inherited
	}
	return inherited || named(name)
}

func (f *finder) scalar(n *yaml.Node, secret bool) {
	if tag := n.ShortTag(); tag == "!!bool" || tag == "!!null" || n.Value == "" || n.Value == Redacted {
		return
	}
	if secret {
		f.found = append(f.found, n.Value)
		n.SetString(Redacted)
		return
	}
	for _, shape := range shapes {
		for _, match := range slices.Backward(shape.FindAllStringSubmatchIndex(n.Value, -1)) {
			f.found = append(f.found, strings.Trim(n.Value[match[2]:match[3]], `"`))
			n.Value = n.Value[:match[2]] + Redacted + n.Value[match[3]:]
		}
	}
}
