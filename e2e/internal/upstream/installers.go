package upstream

import (
	"strings"

	"github.com/furrow-dev/furrow/e2e/internal/factory"
)

// unpublishedInstaller reports whether an image is a Talos installer of a version or a schematic that does not exist.
func unpublishedInstaller(repository, tag string) bool {
	_, published := factory.FindInstaller(repository + ":" + tag)
	return !published && (repository == "ghcr.io/siderolabs/installer" || strings.HasPrefix(repository, "factory.talos.dev/"))
}
