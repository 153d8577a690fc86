package bundle

import (
	"cmp"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"errors"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/furrow-dev/furrow/coordinator/internal/mask"
	"github.com/furrow-dev/furrow/coordinator/internal/record"
)

const (
	redacted = mask.Redacted
	// shortestSecret keeps a password such as "admin" from blotting out ordinary words.
	shortestSecret = 8
	// shortestPart is the least that a piece of a secret must have to be sought on its own.
	shortestPart = 16
)

// redactor removes the cluster's own secrets, however they are spelled, and what looks like anybody's.
type redactor struct {
	known *strings.Replacer
	// shapes match a secret. Their first group is the text before it, which stays.
	shapes []*regexp.Regexp
}

func newRedactor(r record.Record, secrets record.Secrets) (redactor, error) {
	values := []string{string(secrets.Authority.KeyPEM), string(secrets.GossipKey), string(secrets.AgentsKey(r))}
	secretName := regexp.MustCompile(`(?i)key|secret|token|password`)
	for _, document := range [][]byte{secrets.Talos, secrets.HarvesterKubeconfig} {
		var root yaml.Node
		if yaml.Unmarshal(document, &root) != nil {
			// The parser's own message quotes its input.
			return redactor{}, errors.New("read the cluster's secrets, to keep them out of the bundle: they are not valid YAML")
		}
		values = append(values, secretValues(&root, secretName)...)
	}
	values = append(values, usersSecrets(r.Spec, secrets.Files)...)
	var forms []string
	for _, value := range values {
		forms = append(forms, spellings(value)...)
	}
	// Of the forms that match at one place, a Replacer takes the first.
	slices.SortFunc(forms, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	var pairs []string
	for _, form := range forms {
		pairs = append(pairs, form, redacted)
	}
	return redactor{known: strings.NewReplacer(pairs...), shapes: []*regexp.Regexp{
		regexp.MustCompile(`()-----BEGIN [A-Z0-9 ]*PRIVATE KEY-----(?:[A-Za-z0-9+/=\s]|\\n|\[redacted\])*(?:-----END [A-Z0-9 ]*-----)?`),
		regexp.MustCompile(`()LS0tLS1CRUdJTi[A-Za-z0-9+/]+=*`),  // any PEM block in base64, as Talos and kubeconfigs hold keys
		regexp.MustCompile(`()eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*`), // a JSON Web Token
		regexp.MustCompile(`((?:Bearer|Authorization: Basic) )[\w.:~+/=-]{16,}`),
		regexp.MustCompile(`(://[^/\s:@"]*:)[^/\s@"]+(@)`), // a URL's password
	}}, nil
}

// secretValues finds the values under a secret's name: as a key, in a name and value pair, or as a flag.
func secretValues(node *yaml.Node, secretName *regexp.Regexp) []string {
	var values []string
	for i, child := range node.Content {
		values = append(values, secretValues(child, secretName)...)
		name, value := "", child.Value
		switch {
		case node.Kind == yaml.MappingNode && i%2 == 1:
			name = node.Content[i-1].Value
			var variable struct{ Name string }
			if name == "value" && node.Decode(&variable) == nil {
				name = variable.Name
			}
		case node.Kind == yaml.SequenceNode && strings.HasPrefix(value, "-"):
			name, value, _ = strings.Cut(value, "=")
		case node.Kind == yaml.SequenceNode && i > 0 && strings.HasPrefix(node.Content[i-1].Value, "-"):
			name = node.Content[i-1].Value
		}
		if secretName.MatchString(name) {
			values = append(values, value)
		}
	}
	return values
}

// spellings lists the ways in which a secret could turn up: whole or line by line, plain or encoded.
func spellings(secret string) []string {
	if len(secret) < shortestSecret {
		return nil
	}
	plain := []string{secret}
	if decoded, err := base64.StdEncoding.DecodeString(secret); err == nil && len(decoded) >= shortestPart {
		plain = append(plain, string(decoded))
	}
	var forms []string
	for _, text := range plain {
		forms = append(forms, text, hex.EncodeToString([]byte(text)), base64.StdEncoding.EncodeToString([]byte(text)))
		// Inside a longer text in base64, its spelling depends on its offset.
		for offset := range 3 {
			rest := text[offset:]
			if whole := rest[:len(rest)/3*3]; len(whole) >= shortestPart {
				forms = append(forms, base64.StdEncoding.EncodeToString([]byte(whole)))
			}
		}
		// A key has lines, and a token is an ID and a secret with a dot or a colon between them.
		for _, part := range strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune("\r\n.:", r) }) {
			if len(part) >= shortestPart && !strings.HasPrefix(part, "-----") {
				forms = append(forms, part)
			}
		}
	}
	return forms
}

func (r redactor) text(text string) string {
	text = r.known.Replace(text)
	for _, shape := range r.shapes {
		text = shape.ReplaceAllString(text, "${1}"+redacted+"${2}")
	}
	return text
}

// json redacts each string of a document by itself, so that escapes hide nothing and it stays valid.
func (r redactor) json(document []byte) string {
	literals := regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)
	return string(literals.ReplaceAllFunc(document, func(literal []byte) []byte {
		var text string
		_ = json.Unmarshal(literal, &text)     // the encoder wrote it
		clean, _ := json.Marshal(r.text(text)) // a string always encodes
		return clean
	})) + "\n"
}
