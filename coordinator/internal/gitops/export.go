// Package gitops writes the Flux objects that adopt Furrow's Helm releases in place.
package gitops

import (
	"bytes"
	"context"
	"fmt"
	"slices"

	"sigs.k8s.io/yaml"

	"github.com/furrow-dev/furrow/coordinator/internal/addons"
	"github.com/furrow-dev/furrow/coordinator/internal/spec"
)

// Export is a cluster's releases, as files.
type Export struct {
	Releases []Release `json:"releases"`
	// Kept are the addons that stay with Furrow.
	Kept []Kept `json:"kept"`

	// files are for Git, by name. secrets are not.
	files   map[string][]byte
	secrets []byte
}

// Release is a Helm release that Flux will adopt.
type Release struct {
	Name      string `json:"name"`
	Namespace string `json:"namespace"`
	Version   string `json:"version"`
	File      string `json:"file"`
	// SecretValues names the values that are in a Secret, and not in the file.
	SecretValues []string `json:"secretValues,omitempty"`
}

// Kept is an addon that is not exported.
type Kept struct {
	Name   string `json:"name"`
	Reason string `json:"reason"`
	// Remedy is set if there is a way to export it.
	Remedy string `json:"remedy,omitempty"`
}

// InputError reports a request that the user must change.
type InputError string

func (e InputError) Error() string { return string(e) }

// New plans the export. The addons named in private have all their values treated as secret.
func New(ctx context.Context, s spec.Spec, files spec.Files, private []string) (Export, error) {
	plan, err := addons.Plan(s)
	if err != nil {
		return Export{}, err
	}
	for _, name := range private {
		if !slices.ContainsFunc(plan, func(a addons.Addon) bool { return a.Name == name && exportable(a) }) {
			return Export{}, InputError(fmt.Sprintf("--secret-values %s: no chart of that name is exported; give an addon's name", name))
		}
	}
	e := Export{Releases: []Release{}, Kept: []Kept{}, files: map[string][]byte{}}
	if err := e.addRoots(ctx, s.Network.CARoots, files); err != nil {
		return Export{}, err
	}
	// after holds, for each addon, the releases that whatever depends on it must follow.
	after := map[string][]string{}
	for _, addon := range plan {
		var dependsOn []string
		for _, name := range addon.DependsOn {
			dependsOn = append(dependsOn, after[name]...)
		}
		slices.Sort(dependsOn)
		if dependsOn = slices.Compact(dependsOn); !exportable(addon) {
			after[addon.Name], e.Kept = dependsOn, append(e.Kept, kept(addon))
			continue
		}
		after[addon.Name] = []string{addon.Name}
		if addon, err = addon.Load(ctx, files); err != nil {
			return Export{}, InputError(err.Error())
		}
		if err := e.addRelease(addon, dependsOn, slices.Contains(private, addon.Name)); err != nil {
			return Export{}, fmt.Errorf("export %s: %w", addon.Name, err)
		}
	}
	return e, e.addKustomization()
}

func exportable(a addons.Addon) bool { return a.IsChart() && a.Chart.File.IsZero() }

func kept(a addons.Addon) Kept {
	if !a.IsChart() {
		return Kept{Name: a.Name, Reason: "it is no Helm release"}
	}
	return Kept{
		Name: a.Name, Reason: "Flux cannot read the local chart " + a.Chart.File.Path,
		Remedy: "Publish it, as with `helm push`, give repository and version in place of path, run `furrow up`, and export again.",
	}
}

func (e *Export) addRelease(addon addons.Addon, dependsOn []string, private bool) error {
	values, err := splitValues(addon.Values, private)
	if err != nil {
		return err
	}
	release := helmRelease(addon, dependsOn, values)
	if len(values.names) > 0 {
		text, err := yaml.Marshal(values.secret)
		if err != nil {
			return err
		}
		if e.secrets, err = appendDocument(e.secrets, secret(valuesSecretName(addon), "values.yaml", text)); err != nil {
			return err
		}
	}
	_, hasRoots := e.files[rootsFile]
	name := addon.Name + ".release.yaml"
	if e.files[name], err = appendDocument(nil, helmRepository(addon, hasRoots)); err != nil {
		return err
	}
	e.files[name], err = appendDocument(e.files[name], release)
	e.Releases = append(e.Releases, Release{
		Name: addon.Name, Namespace: addon.Namespace, Version: addon.Chart.Version, File: name, SecretValues: values.names,
	})
	return err
}

// addRoots lets Flux trust the repositories that Furrow does.
func (e *Export) addRoots(ctx context.Context, roots []spec.LocalFile, files spec.Files) (err error) {
	var bundle []byte
	for _, root := range roots {
		content, err := files.Read(ctx, root)
		if err != nil {
			return InputError(err.Error())
		}
		bundle = append(bundle, certificatesIn(content)...)
	}
	if len(bundle) > 0 {
		const why = "# Public certificates only. Flux reads them from nothing but a Secret.\n"
		e.files[rootsFile], err = appendDocument([]byte(why), secret(rootsSecret, "ca.crt", bundle))
	}
	return err
}

func (e *Export) addKustomization() (err error) {
	list := kustomization{APIVersion: "kustomize.config.k8s.io/v1beta1", Kind: "Kustomization"}
	if _, hasRoots := e.files[rootsFile]; hasRoots {
		list.Resources = append(list.Resources, rootsFile)
	}
	for _, release := range e.Releases {
		list.Resources = append(list.Resources, release.File)
	}
	e.files["kustomization.yaml"], err = yaml.Marshal(list)
	return err
}

func appendDocument[T any](documents []byte, document T) ([]byte, error) {
	text, err := yaml.Marshal(document)
	return bytes.Join([][]byte{documents, text}, []byte("---\n")), err
}
