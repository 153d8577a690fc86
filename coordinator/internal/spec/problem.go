package spec

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Problem is something to say about one place in a cluster file: its cause and its fix.
type Problem struct {
	File string `json:"file"`
	// Line and Column count from 1. Line is 0 when the file could not be read, and Column when it is unknown.
	Line   int `json:"line,omitempty"`
	Column int `json:"column,omitempty"`
	// Key is a path like cluster.workers.extraDisks[0].sizeGB, or empty when no one key is at fault.
	Key     string `json:"key,omitempty"`
	Message string `json:"message"`
}

// String returns "file:line: key: message", without the parts that are unset.
func (p Problem) String() string {
	text := p.File
	if p.Line > 0 {
		text += ":" + strconv.Itoa(p.Line)
	}
	if p.Key != "" {
		text += ": " + p.Key
	}
	return text + ": " + p.Message
}

// Invalid is the error for a cluster file that cannot be used.
type Invalid struct {
	// Problems is in the order of the file.
	Problems []Problem `json:"problems"`
}

// Error lists the problems, one to a line.
func (e *Invalid) Error() string {
	lines := make([]string, len(e.Problems))
	for i, p := range e.Problems {
		lines[i] = p.String()
	}
	return strings.Join(lines, "\n")
}

type position struct{ line, column int }

// report collects what is said about one file.
type report struct {
	file            string
	problems, notes []Problem
}

func (r *report) failAt(at position, key, format string, args ...any) {
	r.problems = append(r.problems, Problem{r.file, at.line, at.column, key, fmt.Sprintf(format, args...)})
}

func (r *report) noteAt(at position, key, format string, args ...any) {
	r.notes = append(r.notes, Problem{r.file, at.line, at.column, key, fmt.Sprintf(format, args...)})
}

// full reports whether there are more problems than will be shown.
func (r *report) full() bool { return len(r.problems) > maxProblems }

func (r *report) invalid() *Invalid {
	problems := inFileOrder(r.problems)
	if r.full() {
		last := problems[maxProblems]
		problems = append(problems[:maxProblems], Problem{
			File: r.file, Line: last.Line,
			Message: fmt.Sprintf("stopped after %d problems; fix those above and check again", maxProblems),
		})
	}
	return &Invalid{Problems: problems}
}

func inFileOrder(problems []Problem) []Problem {
	slices.SortStableFunc(problems, func(a, b Problem) int {
		return cmp.Or(cmp.Compare(a.Line, b.Line), cmp.Compare(a.Column, b.Column))
	})
	return problems
}

// quote makes a piece of the file safe and short enough to print.
func quote(text string) string {
	const longest = 80
	if len(text) > longest {
		return strconv.Quote(strings.ToValidUTF8(text[:longest], "") + "...")
	}
	return strconv.Quote(text)
}
