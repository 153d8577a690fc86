package images

import (
	"archive/tar"
	"fmt"
	"io"
	"os"

	"github.com/google/go-containerregistry/pkg/v1/empty"
	ocilayout "github.com/google/go-containerregistry/pkg/v1/layout"
)

// Archive writes an image as a tar of an OCI image layout, with the digest and the tag that Push gives it.
func (s *Store) Archive(w io.Writer, name, digest string) error {
	image, tag, err := s.image(digest)
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "furrow-archive-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	laidOut, err := ocilayout.Write(dir, empty.Index)
	if err == nil {
		err = laidOut.AppendImage(image, named(name, tag))
	}
	archive := tar.NewWriter(w)
	if err == nil {
		err = archive.AddFS(os.DirFS(dir))
	}
	if err != nil {
		return fmt.Errorf("archive image %s: %w", name, err)
	}
	return archive.Close()
}

// named gives the tag, which skopeo reads, and the whole name, which containerd and Docker do.
func named(name, tag string) ocilayout.Option {
	return ocilayout.WithAnnotations(map[string]string{
		"org.opencontainers.image.ref.name": tag,
		"io.containerd.image.name":          Host + "/" + name + ":" + tag,
	})
}
