package workstation

import (
	"context"
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/renameio/v2"

	"github.com/furrow-dev/furrow/coordinator/internal/images"
	"github.com/furrow-dev/furrow/coordinator/internal/record"
	"github.com/furrow-dev/furrow/coordinator/internal/statedir"
	"github.com/furrow-dev/furrow/coordinator/internal/version"
)

// PushImages pushes this build's images, and the older ones that recorded clusters still name, and
// calls pushed with each one's reference.
func PushImages(ctx context.Context, root statedir.Root, registry string, pushed func(reference string)) error {
	isURL := strings.Contains(registry, "://")
	registry = strings.TrimSuffix(registry, "/")
	if _, err := name.NewRepository(registry+"/"+images.Agent, name.StrictValidation); err != nil || isURL {
		return InputError{fmt.Errorf("%q is not a registry: give a host and an optional path, such as registry.example.com/furrow", registry)}
	}
	done := map[string]bool{}
	push := func(store *images.Store, digests record.Images) error {
		for name, digest := range eachImage(digests) {
			if digest != "" && !done[digest] && store.Has(digest) {
				if err := store.Push(ctx, registry, name, digest); err != nil {
					return err
				}
				done[digest] = true
				pushed(images.Reference(registry, name, digest))
			}
		}
		return nil
	}

	scratch, err := os.MkdirTemp("", "furrow-images-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	store, digests, err := buildImages(scratch)
	if err != nil {
		return err
	}
	if err := push(store, digests); err != nil {
		return err
	}
	for _, cluster := range root.Names() {
		c, err := Load(ctx, root, cluster)
		if err != nil {
			return err
		}
		if store, err = images.Open(c.Dir.Images()); err != nil {
			return err
		}
		if err := push(store, c.Record.Images); err != nil {
			return err
		}
	}
	return nil
}

// SaveImages writes this build's images to a directory as OCI archives, and calls saved with each one's path.
func SaveImages(dir string, saved func(path string)) error {
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return InputError{fmt.Errorf("%w: give a directory that you can write to", err)}
	}
	scratch, err := os.MkdirTemp("", "furrow-images-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	store, digests, err := buildImages(scratch)
	if err != nil {
		return err
	}
	for name, digest := range eachImage(digests) {
		path := filepath.Join(dir, fmt.Sprintf("%s-%s-%s.oci.tar", name, version.String(), nodeArch))
		if err := saveImage(store, name, digest, path); err != nil {
			return err
		}
		saved(path)
	}
	return nil
}

func saveImage(store *images.Store, name, digest, path string) error {
	file, err := renameio.NewPendingFile(path, renameio.WithPermissions(0o644))
	if err != nil {
		return err
	}
	defer file.Cleanup() //nolint:errcheck // there is nothing left to remove after a success
	if err := store.Archive(file, name, digest); err != nil {
		return err
	}
	return file.CloseAtomicallyReplace()
}

// eachImage gives the name and digest of the agent's image, then the coordinator's.
func eachImage(digests record.Images) iter.Seq2[string, string] {
	return func(yield func(name, digest string) bool) {
		_ = yield(images.Agent, digests.Agent) && yield(images.Coordinator, digests.Coordinator)
	}
}

func buildImages(dir string) (store *images.Store, digests record.Images, err error) {
	binaries, err := images.Locate(nodeArch)
	if err != nil {
		return nil, digests, err
	}
	if store, err = images.Open(dir); err != nil {
		return nil, digests, err
	}
	if digests.Agent, err = store.BuildAgent(binaries); err != nil {
		return nil, digests, err
	}
	digests.Coordinator, err = store.BuildCoordinator(binaries)
	return store, digests, err
}
