package spec

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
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
	switch zero := bytes.IndexByte(data, 0); {
	case zero == 0:
		fallback = utf.UTF16(utf.BigEndian, utf.IgnoreBOM)
	case zero == 1:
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

func (r *report) explainSyntax(text string, err error) {
	line, cause := 1, strings.TrimPrefix(err.Error(), "yaml: ")
	if match := regexp.MustCompile(`^line (\d+): (.*)`).FindStringSubmatch(cause); match != nil {
		line, _ = strconv.Atoi(match[1]) // digits, by the pattern
		cause = match[2]
	}
	if strings.Contains(cause, "max depth") {
		r.failAt(position{line: line}, "", tooDeep, maxDepth)
		return
	}
	if match := regexp.MustCompile(`unknown anchor '(.*)'`).FindStringSubmatch(cause); match != nil {
		before, _, _ := strings.Cut(text, "*"+match[1])
		// The name is left out: it may be a password that starts with a star.
		r.failAt(position{line: strings.Count(before, "\n") + 1}, "",
			"this alias has no anchor above it; define the anchor (&name) first, or quote a value that starts with *")
		return
	}
	if !r.reportTabs(text) {
		r.failAt(position{line: line}, "", "not valid YAML: %s", withSyntaxFix(cause))
	}
}

func (r *report) reportTabs(text string) (found bool) {
	if strings.HasPrefix(strings.TrimSpace(text), "{") {
		return false // JSON may be indented with tabs
	}
	for i, line := range strings.Split(text, "\n") {
		indent, _ := splitIndent(line)
		if tab := strings.IndexByte(indent, '\t'); tab >= 0 && !r.full() {
			r.failAt(position{i + 1, tab + 1}, "", "indented with a tab, which YAML forbids; indent with spaces")
			found = true
		}
	}
	return found
}

func withSyntaxFix(cause string) string {
	fix := "check the indentation, quotes and brackets from this line on"
	switch {
	case strings.Contains(cause, "mapping values are not allowed"):
		fix = `line this key up with its neighbours, check that the line above has ": " after its key, and quote a value that holds ": "`
	case strings.Contains(cause, "expected ':'"):
		fix = `write "key: value", with a space after the colon`
	case strings.Contains(cause, "end of stream"):
		fix = "close the quote that opens here"
	case strings.Contains(cause, "escape"), strings.Contains(cause, "hexdecimal"):
		fix = "put a value with backslashes in single quotes"
	case strings.Contains(cause, "cannot start any token"):
		fix = "quote a value that starts with @, % or `"
	}
	return fmt.Sprintf("%s; %s", cause, fix)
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
