package flux

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/http"
	"path"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/resource"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"

	"github.com/furrow-dev/furrow/e2e/internal/addons/kube"
	"github.com/furrow-dev/furrow/e2e/internal/addons/pod"
)

type kustomizationSpec struct {
	Path           string
	Prune, Suspend bool
	SourceRef      reference
	DependsOn      []reference
}

// inventory lists what was applied. Unlike upstream's, each id is the object's path in the API.
type inventory struct {
	Entries []entry `json:"entries"`
}

type entry struct {
	ID string `json:"id"`
}

// kustomize applies each new revision of a source, and prunes. It corrects no drift and checks no health.
func kustomize(ctx context.Context, c pod.Container) error {
	reconcile(ctx, c, "Kustomization", func(ctx context.Context, k *object[kustomizationSpec]) outcome {
		s, err := get[sourceSpec](ctx, c.API, k.Namespace, k.Spec.SourceRef)
		switch {
		case k.Spec.Suspend:
			return outcome{}
		case err != nil:
			return failed("ArtifactFailed", "%v", err)
		case s.Status.Artifact.Revision == "":
			return failed("ArtifactFailed", "Source artifact not found, retrying in 30s")
		case !s.ready() || k.ready() && k.Status.LastAppliedRevision == s.Status.Artifact.Revision:
			return outcome{}
		}
		if result, waits := unready(ctx, c.API, k.Kind, k.Namespace, k.Spec.DependsOn); waits {
			return result
		}
		return applyRevision(ctx, c, k, s)
	})
	return nil
}

func applyRevision(ctx context.Context, c pod.Container, k *object[kustomizationSpec], s *source) outcome {
	archive, revision, err := fetch(ctx, c.API, s)
	if err != nil {
		return failed("ArtifactFailed", "%v", err)
	}
	files, err := unpack(archive)
	if err != nil {
		return failed("ArtifactFailed", "%v", err)
	}
	dir := path.Join("/", k.Spec.Path)
	if !files.IsDir(dir) {
		return failed("ArtifactFailed", "kustomization path not found: stat %s: no such file or directory", dir)
	}
	objects, err := build(files, dir, nil)
	if err != nil {
		return failed("BuildFailed", "kustomize build failed: %v", err)
	}
	origin := map[string]string{"kustomize.toolkit.fluxcd.io/name": k.Name, "kustomize.toolkit.fluxcd.io/namespace": k.Namespace}
	applied, err := apply(ctx, c.API, "kustomize-controller", objects, origin)
	if err != nil {
		return failed("ReconciliationFailed", "%v", err)
	}
	if k.Spec.Prune {
		if err := prune(ctx, c.API, k.Status.Inventory, applied); err != nil {
			return failed("PruneFailed", "%v", err)
		}
	}
	k.Status.Inventory, k.Status.LastAppliedRevision = applied, revision
	c.Lab.Condition("flux-applied", k.Key(), revision)
	return succeeded("ReconciliationSucceeded", "Applied revision: %s", revision)
}

// build runs Kustomize. A directory with no kustomization gets one, with the patches, of every manifest below it.
func build(files filesys.FileSystem, dir string, patches []types.Patch) ([]*resource.Resource, error) {
	const name = "kustomization.yaml"
	if !files.Exists(path.Join(dir, name)) {
		generated := types.Kustomization{Patches: patches}
		err := files.Walk(dir, func(file string, info fs.FileInfo, err error) error {
			switch relative := strings.TrimPrefix(strings.TrimPrefix(file, dir), "/"); {
			case err != nil:
				return err
			case info.IsDir() && files.Exists(path.Join(file, name)):
				generated.Resources = append(generated.Resources, relative)
				return fs.SkipDir
			case path.Ext(file) == ".yaml" || path.Ext(file) == ".yml":
				generated.Resources = append(generated.Resources, relative)
			}
			return nil
		})
		text, encodeErr := json.Marshal(generated)
		if err := errors.Join(err, encodeErr, files.WriteFile(path.Join(dir, name), text)); err != nil || generated.Resources == nil {
			return nil, err
		}
	}
	options := krusty.MakeDefaultOptions()
	options.LoadRestrictions, options.Reorder = types.LoadRestrictionsNone, krusty.ReorderOptionLegacy
	built, err := krusty.MakeKustomizer(options).Run(files, dir)
	if err != nil {
		return nil, err
	}
	return built.Resources(), nil
}

func apply(ctx context.Context, api *kube.Client, manager string, objects []*resource.Resource, labels map[string]string) (inventory, error) {
	applied := inventory{Entries: []entry{}}
	for _, o := range objects {
		address, err := locate(ctx, api, o)
		if err != nil {
			return applied, err
		}
		own := o.GetLabels()
		maps.Copy(own, labels)
		if err := errors.Join(o.SetLabels(own), api.Apply(ctx, address, manager, o)); err != nil {
			return applied, fmt.Errorf("%s dry-run failed: %w", path.Join(o.GetKind(), o.GetNamespace(), o.GetName()), err)
		}
		applied.Entries = append(applied.Entries, entry{address})
	}
	return applied, nil
}

// locate returns an object's path in the API.
func locate(ctx context.Context, api *kube.Client, o *resource.Resource) (string, error) {
	var served struct {
		Resources []struct {
			Name, Kind string
			Namespaced bool
		}
	}
	if err := kube.Ignore(http.StatusNotFound, api.Get(ctx, kube.Path(o.GetApiVersion(), "", ""), &served)); err != nil {
		return "", err
	}
	for _, r := range served.Resources {
		switch {
		case r.Kind != o.GetKind() || strings.Contains(r.Name, "/"):
		case !r.Namespaced:
			return kube.Path(o.GetApiVersion(), "", r.Name, o.GetName()), nil
		case o.GetNamespace() == "":
			return "", fmt.Errorf("%s/%s namespace not specified", o.GetKind(), o.GetName())
		default:
			return kube.Path(o.GetApiVersion(), o.GetNamespace(), r.Name, o.GetName()), nil
		}
	}
	return "", fmt.Errorf("no matches for kind %q in version %q", o.GetKind(), o.GetApiVersion())
}

func prune(ctx context.Context, api *kube.Client, before, now inventory) (err error) {
	const keep = "kustomize.toolkit.fluxcd.io/prune"
	for _, old := range before.Entries {
		var live kube.Object
		if !slices.Contains(now.Entries, old) && api.Get(ctx, old.ID, &live) == nil && live.Annotations[keep] != "disabled" && live.Labels[keep] != "disabled" {
			err = errors.Join(err, api.Delete(ctx, old.ID))
		}
	}
	return err
}
