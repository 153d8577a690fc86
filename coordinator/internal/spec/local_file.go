package spec

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"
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

// only returns the contents of these files, or nil when there are none.
func (c Contents) only(files []LocalFile) Contents {
	if len(c) == 0 || len(files) == 0 {
		return nil
	}
	kept := Contents{}
	for _, f := range files {
		kept[f.SHA256] = c[f.SHA256]
	}
	return kept
}

// summary leaves the path out, so that the same file in another checkout is no change.
func (f LocalFile) summary() string { return shortDigest(f.SHA256) }

func shortDigest(digest string) string {
	if digest == "" {
		return ""
	}
	return fmt.Sprintf("sha256:%.16s", digest)
}

// LocalFiles lists the local files that the spec names, one for each digest, in the order of the digests.
func (s Spec) LocalFiles() []LocalFile {
	var files []LocalFile
	visit(reflect.ValueOf(s), func(f LocalFile) {
		if !f.IsZero() {
			files = append(files, f)
		}
	})
	slices.SortStableFunc(files, func(a, b LocalFile) int { return strings.Compare(a.SHA256, b.SHA256) })
	return slices.CompactFunc(files, func(a, b LocalFile) bool { return a.SHA256 == b.SHA256 })
}

// visit calls found with every T in v, so that a new key cannot be forgotten.
func visit[T any](v reflect.Value, found func(T)) {
	if v.Type() == reflect.TypeFor[T]() {
		t, _ := reflect.TypeAssert[T](v)
		found(t)
		return
	}
	switch v.Kind() {
	case reflect.Pointer:
		if !v.IsNil() {
			visit(v.Elem(), found)
		}
	case reflect.Struct:
		for field, content := range v.Fields() {
			if field.IsExported() {
				visit(content, found)
			}
		}
	case reflect.Slice, reflect.Map:
		for _, content := range v.Seq2() {
			visit(content, found)
		}
	default:
	}
}
