package spec

import (
	"bytes"
	"errors"
	"io"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"
	utf "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// parseYAML returns the file's one document, or nil when it cannot be read any further.
func (r *report) parseYAML(data []byte) *yaml.Node {
	if len(data) > maxFileBytes {
		r.failAt(position{line: 1}, "", "larger than the limit of 1 MiB; check that this is the cluster file")
		return nil
	}
	text := toUTF8(data)
	if !r.checkCharacters(text) {
		return nil
	}
	var root *yaml.Node
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		var document yaml.Node
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			r.explainSyntax(text, err)
			return nil
		}
		if isNull(document.Content[0]) {
			continue
		}
		if root != nil {
			r.failAt(positionOf(&document), "", "a second YAML document starts here; a file describes one cluster, "+
				"so remove the --- or move what follows to its own file")
			break
		}
		root = document.Content[0]
	}
	if root == nil {
		r.failAt(position{line: 1}, "", "the file is empty; it needs at least the keys cluster and providerConfig")
		return nil
	}
	if !r.withinLimits(root) {
		return nil
	}
	return root
}

// toUTF8 decodes UTF-8 or UTF-16 and makes line ends LF. Bytes of another encoding become U+FFFD, which is
// harmless in a comment and refused in a value.
func toUTF8(data []byte) string {
	fallback := utf.UTF8
	switch bytes.IndexByte(data, 0) { // UTF-16 without a BOM shows in the first character
	case 0:
		fallback = utf.UTF16(utf.BigEndian, utf.IgnoreBOM)
	case 1:
		fallback = utf.UTF16(utf.LittleEndian, utf.IgnoreBOM)
	}
	if decoded, _, err := transform.Bytes(utf.BOMOverride(fallback.NewDecoder()), data); err == nil {
		data = decoded
	}
	text := strings.TrimRight(strings.ToValidUTF8(string(data), "\uFFFD"), "\x1a") // the end-of-file mark of DOS
	text = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text)
	// YAML refuses a tab even on a line that holds nothing, or only a comment.
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		if indent, rest := splitIndent(line); rest == "" || rest[0] == '#' {
			lines[i] = strings.Repeat(" ", len(indent)) + rest
		}
	}
	return strings.Join(lines, "\n")
}

func splitIndent(line string) (indent, rest string) {
	rest = strings.TrimLeftFunc(line, unicode.IsSpace)
	return line[:len(line)-len(rest)], rest
}

// checkCharacters finds what the YAML parser would refuse without a line, or misread.
func (r *report) checkCharacters(text string) bool {
	number := 0
	for line := range strings.Lines(text) {
		number++
		if i := strings.IndexFunc(line, func(c rune) bool { return unicode.IsControl(c) && c != '\t' && c != '\n' }); i >= 0 {
			r.failAt(position{number, i + 1}, "", "control character %U; save the file as plain text in UTF-8", []rune(line[i:])[0])
			return false
		}
		indent, _ := splitIndent(line)
		if odd := strings.Trim(indent, " \t\n"); odd != "" && !r.full() {
			r.failAt(position{number, 1}, "", "indented with %U, a non-breaking or other special space, "+
				"as when text is pasted from a web page; indent with plain spaces", []rune(odd)[0])
		}
	}
	return len(r.problems) == 0
}

func positionOf(n *yaml.Node) position { return position{n.Line, n.Column} }

func unalias(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}

// isNull reports whether the node is null or blank, either of which leaves its key unset.
func isNull(n *yaml.Node) bool {
	return n.Kind == yaml.ScalarNode && !hasCustomTag(n) && (n.ShortTag() == "!!null" || trim(n.Value) == "")
}

func hasCustomTag(n *yaml.Node) bool {
	switch n.ShortTag() {
	case "!!null", "!!str", "!!int", "!!float", "!!bool", "!!timestamp", "!!merge", "!!map", "!!seq":
		return false
	}
	return true
}

// trim removes spaces from both ends, the invisible ones included.
func trim(text string) string {
	return strings.TrimFunc(text, func(c rune) bool { return unicode.IsSpace(c) || c == '\u200b' || c == '\ufeff' })
}
