package spec

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/furrow-dev/furrow/harvester"
)

func (r *reader) resolveHarvester(h *Harvester, dir, override string) {
	const kubeconfigKey = "providerConfig.harvester.kubeconfigPath"
	for _, name := range []*string{&h.NetworkName, &h.ImageName} {
		if *name != "" && !strings.Contains(*name, "/") {
			*name = h.Namespace + "/" + *name
		}
	}
	if override != "" {
		h.KubeconfigPath, dir = override, ""
	}
	if h.KubeconfigPath == "" {
		return
	}
	path, err := absolute(h.KubeconfigPath, dir)
	if err != nil {
		r.fail(kubeconfigKey, "%s", err)
	}
	h.KubeconfigPath = path
}

// defaultSchematic names the schematic of an image that Furrow imports, so that the installer has the same.
func defaultSchematic(s *Spec) {
	if s.ProviderConfig.Harvester.ImageName == "" {
		s.Talos.Schematic = cmp.Or(s.Talos.Schematic, harvester.DefaultSchematic)
	}
}

// absolute resolves a path against dir, or against the home directory when it starts with ~.
func absolute(path, dir string) (string, error) {
	switch first, rest, _ := strings.Cut(path, "/"); {
	case strings.Contains(path, "\n"):
		return "", errors.New("has several lines; save the text to a file, and write that file's path")
	case first == "~":
		home, err := os.UserHomeDir()
		if err != nil {
			return "", fmt.Errorf("cannot expand ~: %w; write the full path", err)
		}
		path = filepath.Join(home, rest)
	case strings.IndexAny(first, "~$%") == 0:
		return "", fmt.Errorf("%s is not expanded; start the path with ~/, or write it in full", quote(first))
	case !filepath.IsAbs(path):
		path = filepath.Join(dir, path)
	}
	path, err := filepath.Abs(path)
	if err != nil {
		return "", fmt.Errorf("cannot be made absolute: %w; write the full path", err)
	}
	// A Spec must read back as itself, and the reader would trim or refuse such a path.
	if path != trim(path) || checkText(path) != nil {
		return "", fmt.Errorf("resolves to %s, which is too long, ends in a space or has unprintable characters; use a plainer path", quote(path))
	}
	return path, nil
}
