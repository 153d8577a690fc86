package harvester

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

const maxNearest = 3

// candidate is an existing object: how to show it, and the names that a user may have meant it by.
type candidate struct {
	label string
	names []string
}

// nearest returns the labels of the candidates that are most like the wanted name.
func nearest(wanted string, candidates []candidate) []string {
	distances := make(map[string]int, len(candidates))
	var labels []string
	for _, c := range candidates {
		distance := math.MaxInt
		for _, name := range c.names {
			distance = min(distance, levenshtein.ComputeDistance(strings.ToLower(wanted), strings.ToLower(name)))
		}
		distances[c.label] = distance
		labels = append(labels, c.label)
	}
	slices.SortFunc(labels, func(a, b string) int {
		return cmp.Or(cmp.Compare(distances[a], distances[b]), cmp.Compare(a, b))
	})
	return labels[:min(len(labels), maxNearest)]
}
