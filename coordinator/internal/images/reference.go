// Package images builds Furrow's own container images from the binaries installed with it, keeps
// them on disk by digest, and serves them to nodes as a read-only registry.
package images

import (
	"cmp"
	"strings"
)

// Host is the registry name under which nodes know Furrow's images. It resolves nowhere: nodes reach
// it only through a mirror.
const Host = "furrow.internal"

// The images' names. Each is also the name of the binary in it.
const (
	Agent       = "furrow-agent"
	Coordinator = "furrow"
)

// Reference names an image by digest. An empty registry means Host.
func Reference(registry, name, digest string) string {
	return strings.TrimSuffix(cmp.Or(registry, Host), "/") + "/" + name + "@" + digest
}
