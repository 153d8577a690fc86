package spec

import (
	"fmt"
	"strings"

	"github.com/agnivade/levenshtein"
)

// nearest returns the name that text most likely misspells, or "" when none is close.
func nearest(text string, names []string) string {
	const longestName = 64
	if len(text) > longestName {
		return ""
	}
	text = squash(text)
	best, bestDistance := "", longestName
	for _, name := range names {
		candidate := squash(name)
		distance := levenshtein.ComputeDistance(text, candidate)
		// A shortened or lengthened name, as in memory for memoryMB, is close however much it lacks.
		stem := min(len(text), len(candidate)) >= 3 && (strings.HasPrefix(candidate, text) || strings.HasPrefix(text, candidate))
		if (stem || distance <= min(2, len(candidate)-1) || distance <= len(candidate)/3) && distance < bestDistance {
			best, bestDistance = name, distance
		}
	}
	return best
}

func squash(name string) string {
	return strings.NewReplacer("-", "", "_", "", " ", "").Replace(strings.ToLower(name))
}

func (k key) keyNames() []string {
	names := make([]string, len(k.keys))
	for i, child := range k.keys {
		names[i] = child.name
	}
	return names
}

// homes lists the paths, at or below k, of the keys with this name or this path.
func (k key) homes(path, name string) []string {
	if k.item != nil {
		return k.item.homes(path+"[]", name)
	}
	var paths []string
	for _, child := range k.keys {
		childPath := join(path, child.name)
		if strings.EqualFold(child.name, name) || strings.EqualFold(childPath, name) {
			paths = append(paths, childPath)
		}
		paths = append(paths, child.homes(childPath, name)...)
	}
	return paths
}

// explainUnknown gives the fix for a name that the block lacks, and the block's key that was meant, if any.
func explainUnknown(root, in key, name string) (fix, meant string) {
	homes := root.homes("", name)
	near := nearest(name, in.keyNames())
	switch {
	case near != "" && len(homes) == 0:
		return fmt.Sprintf("did you mean %s?", near), near
	case near != "":
		return fmt.Sprintf("did you mean %s, or %s?", near, homes[0]), ""
	case len(homes) > 0 && len(homes) <= 2:
		return fmt.Sprintf("it belongs at %s, so nest and indent it there", strings.Join(homes, " or ")), ""
	}
	return "remove it, or use one of " + strings.Join(in.keyNames(), ", "), ""
}

func join(path, name string) string {
	if path == "" {
		return name
	}
	return path + "." + name
}
