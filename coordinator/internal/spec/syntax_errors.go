package spec

import (
	"fmt"
	"regexp"
	"sort"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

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
	if r.reportKnownSlips(text) {
		return
	}
	if strings.Contains(cause, "expected key") || strings.Contains(cause, "expected '-'") {
		line = firstBadLine(text, err, line)
	}
	r.failAt(position{line: line}, "", "not valid YAML: %s", withSyntaxFix(cause))
}

// firstBadLine finds the line that breaks a block, for which the parser names only the line where the block starts.
func firstBadLine(text string, err error, fallback int) int {
	const longestToSearch = 64 << 10
	if len(text) > longestToSearch {
		return fallback
	}
	lines := strings.SplitAfter(text, "\n")
	i := sort.Search(len(lines), func(i int) bool {
		again := yaml.Unmarshal([]byte(strings.Join(lines[:i+1], "")), new(yaml.Node))
		return again != nil && again.Error() == err.Error()
	})
	if i == len(lines) {
		return fallback
	}
	return i + 1
}

// reportKnownSlips names each line with a common slip, in a text that the parser has refused.
func (r *report) reportKnownSlips(text string) (found bool) {
	if strings.HasPrefix(strings.TrimSpace(text), "{") {
		return false // JSON may be indented with tabs
	}
	for i, line := range strings.Split(text, "\n") {
		indent, rest := splitIndent(line)
		rest, _, _ = strings.Cut(rest, "#")
		switch at := (position{line: i + 1}); {
		case r.full():
		case strings.Contains(indent, "\t"):
			r.failAt(at, "", "indented with a tab, which YAML forbids; indent with spaces")
		case strings.HasPrefix(rest, "```"):
			r.failAt(at, "", "a Markdown code fence, which is not YAML; remove this line")
		case strings.Contains(rest, ":\u00a0"), strings.Contains(rest, "-\u00a0"):
			r.failAt(at, "", "a non-breaking space (U+00A0) follows the colon or dash; replace it with a plain space")
		}
	}
	return len(r.problems) > 0
}

func withSyntaxFix(cause string) string {
	fix := "check the indentation, quotes and brackets from this line on"
	switch {
	case strings.Contains(cause, "mapping values are not allowed"):
		fix = `line this key up with its neighbours, check that the line above has ": " after its key, and quote a value that holds ": "`
	case strings.Contains(cause, "expected key"), strings.Contains(cause, "expected '-'"):
		fix = "line this up with its neighbours, and check its quotes"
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
