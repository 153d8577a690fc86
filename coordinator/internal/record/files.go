package record

import (
	"context"

	"github.com/furrow-dev/furrow/coordinator/internal/spec"
)

// WithFiles returns the secrets with exactly the local files that the spec names, taken from those that
// they hold or else from source.
func (s Secrets) WithFiles(ctx context.Context, wanted spec.Spec, source spec.Files) (Secrets, error) {
	var files spec.Contents
	for _, file := range wanted.LocalFiles() {
		content, err := s.Files.Read(ctx, file)
		if err != nil {
			if content, err = source.Read(ctx, file); err != nil {
				return s, err
			}
		}
		if files == nil {
			files = spec.Contents{}
		}
		files[file.SHA256] = content
	}
	s.Files = files
	return s, nil
}
