package spec

import (
	"fmt"

	"go.yaml.in/yaml/v3"
)

// The limits on a cluster file.
const (
	maxFileBytes = 1 << 20
	maxDepth     = 32
	maxValues    = 20_000 // keys and values, with every alias expanded
	maxTextBytes = 4096   // in one value
	maxNodes     = 1000
	maxProblems  = 100
)

const tooDeep = "nested more than %d levels deep; a cluster file needs 6 at most, so check the indentation and brackets"

// expansion walks a document as if its aliases were written out, and stops at the first limit. What passes
// can be walked by simple recursion.
type expansion struct {
	values, bytes int
	open          map[*yaml.Node]bool
	// alias is the outermost alias being followed, which is where the author can fix an excess.
	alias *yaml.Node
}

func (r *report) withinLimits(root *yaml.Node) bool {
	e := expansion{open: map[*yaml.Node]bool{}}
	culprit, message := e.walk(root, 0)
	if culprit != nil {
		r.failAt(positionOf(culprit), "", "%s", message)
	}
	return culprit == nil
}

func (e *expansion) walk(n *yaml.Node, depth int) (culprit *yaml.Node, message string) {
	if n.Kind == yaml.AliasNode {
		if e.open[n.Alias] {
			return n, "this alias is inside the block that it refers to; move it out of that block"
		}
		if e.alias == nil {
			e.alias = n
			defer func() { e.alias = nil }()
		}
		return e.walk(n.Alias, depth)
	}
	e.values++
	e.bytes += len(n.Value)
	if message := e.excess(depth); message != "" {
		if e.alias != nil {
			return e.alias, message
		}
		return n, message
	}
	if n.Anchor != "" {
		e.open[n] = true
		defer delete(e.open, n)
	}
	for _, child := range n.Content {
		if culprit, message := e.walk(child, depth+1); culprit != nil {
			return culprit, message
		}
	}
	return nil, ""
}

func (e *expansion) excess(depth int) string {
	switch {
	case depth > maxDepth:
		return fmt.Sprintf(tooDeep, maxDepth)
	case e.values > maxValues:
		return fmt.Sprintf("more than %d keys and values, with aliases expanded; shorten the lists or use fewer aliases", maxValues)
	case e.bytes > maxFileBytes:
		return "more than 1 MiB of text, with aliases expanded; use fewer aliases"
	}
	return ""
}
