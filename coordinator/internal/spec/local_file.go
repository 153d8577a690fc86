package spec

import (
	"context"
	"fmt"
)

// LocalFile is a file on the workstation that the spec names. The spec holds only its digest: the
// contents travel with the cluster's secrets, and a change to them is a change to the spec.
type LocalFile struct {
	Path   string `json:"path"`
	SHA256 string `json:"sha256"`
}

// IsZero reports whether no file is named.
func (f LocalFile) IsZero() bool { return f == LocalFile{} }

// Files gives the contents of local files, on either side of the pivot.
type Files interface {
	Read(ctx context.Context, file LocalFile) ([]byte, error)
}

// Contents holds local files by their SHA256.
type Contents map[string][]byte

// Read implements Files.
func (c Contents) Read(_ context.Context, file LocalFile) ([]byte, error) {
	content, ok := c[file.SHA256]
	if !ok {
		return nil, fmt.Errorf("read %s: the cluster has no copy with that sha256; send it with `furrow up -f FILE`", file.Path)
	}
	return content, nil
}
