package workstation

import (
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"

	"github.com/furrow-dev/furrow/coordinator/internal/images"
	"github.com/furrow-dev/furrow/coordinator/internal/record"
	"github.com/furrow-dev/furrow/coordinator/internal/statedir"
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
		for _, image := range [][2]string{{images.Agent, digests.Agent}, {images.Coordinator, digests.Coordinator}} {
			if name, digest := image[0], image[1]; digest != "" && !done[digest] && store.Has(digest) {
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
