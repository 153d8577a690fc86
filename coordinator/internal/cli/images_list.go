package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/furrow-dev/furrow/coordinator/internal/addons"
	"github.com/furrow-dev/furrow/coordinator/internal/mask"
	"github.com/furrow-dev/furrow/coordinator/internal/outbound"
	"github.com/furrow-dev/furrow/coordinator/internal/situation"
	"github.com/furrow-dev/furrow/coordinator/internal/spec"
	"github.com/furrow-dev/furrow/coordinator/internal/statedir"
	"github.com/furrow-dev/furrow/coordinator/internal/talos"
	"github.com/furrow-dev/furrow/coordinator/internal/view"
)

// inventory is what a site with no internet must have a copy of.
type inventory struct {
	Images    []string            `json:"images"`
	Charts    []inventoryChart    `json:"charts"`
	Manifests []inventoryManifest `json:"manifests"`
	// DiskImage is the URL of the Talos image, absent when the file does not say which schematic it has.
	DiskImage string `json:"diskImage,omitempty"`
	// Missing says which addons' images could not be listed, and why.
	Missing []string `json:"missing"`
}

type inventoryChart struct {
	Addon string `json:"addon"`
	addons.Chart
}

type inventoryManifest struct {
	Addon string `json:"addon"`
	URL   string `json:"url"`
}

func (a *app) imagesListCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "list -f FILE",
		Short: "List the images, charts, manifests and disk image to mirror for a site with no internet",
		Long: "List the images, charts, manifests and disk image that a cluster file needs. It downloads the charts and\n" +
			"manifests to find their images; if one cannot be had, it lists the rest and exits with 4.",
		Example: "  furrow images list -f cluster.yaml\n  furrow images list -f cluster.yaml -o json | jq -r '.images[]'",
		Args:    cobra.NoArgs,
	}
	path, output := fileFlag(command), formatFlag(command)
	command.RunE = a.run(func(ctx context.Context, root statedir.Root, _ []string) error {
		file, err := a.loadFile(*path)
		if err != nil {
			return err
		}
		list, err := takeInventory(ctx, file, root.Charts())
		if err != nil {
			return err
		}
		for _, note := range inventoryNotes(file.Spec) {
			fmt.Fprintln(a.Err, "note: "+note)
		}
		if *output == formatJSON {
			err = printJSON(a.Out, list)
		} else {
			err = printLines(a.Out, list.lines())
		}
		if len(list.Missing) > 0 {
			return errors.Join(err, blockedError("the list lacks the images of:\n  "+strings.Join(list.Missing, "\n  ")))
		}
		return err
	})
	return command
}

func takeInventory(ctx context.Context, file spec.File, chartCache string) (inventory, error) {
	list := inventory{Charts: []inventoryChart{}, Manifests: []inventoryManifest{}, Missing: []string{}}
	preview, err := talos.NewPreview(ctx, file.Spec, file.Contents)
	if err == nil {
		list.Images, err = preview.Images()
	}
	if err == nil {
		err = list.addAddons(ctx, file, chartCache)
	}
	if file.Spec.Talos.Schematic != "" {
		list.DiskImage = situation.FactoryImage(file.Spec).URL
	}
	for i, image := range list.Images {
		list.Images[i] = withRegistry(image)
	}
	slices.Sort(list.Images)
	list.Images = slices.Compact(list.Images)
	return list, errors.Join(err, context.Cause(ctx))
}

func (list *inventory) addAddons(ctx context.Context, file spec.File, chartCache string) error {
	planned, err := loadedAddons(ctx, file)
	if err != nil {
		return err
	}
	transport, err := outbound.Transport(ctx, file.Spec, file.Contents)
	if err != nil {
		return err
	}
	defer transport.CloseIdleConnections()
	installer := addons.NewInstaller(nil, chartCache)
	installer.UseTransport(transport)

	images, failures := make([][]string, len(planned)), make([]error, len(planned))
	var readers errgroup.Group
	readers.SetLimit(4)
	for i, addon := range planned {
		readers.Go(func() error {
			images[i], failures[i] = installer.Images(ctx, addon)
			return nil
		})
	}
	_ = readers.Wait() // each failure is in failures

	for i, addon := range planned {
		list.Images = append(list.Images, images[i]...)
		if failures[i] != nil {
			list.Missing = append(list.Missing, mask.Line(fmt.Sprintf("%s: %v", addon.Name, failures[i])))
		}
		if source := mask.Line(addon.Download()); source != "" && addon.IsChart() {
			addon.Chart.Repository = source
			list.Charts = append(list.Charts, inventoryChart{addon.Name, addon.Chart})
		} else if source != "" {
			list.Manifests = append(list.Manifests, inventoryManifest{addon.Name, source})
		}
	}
	return nil
}

// withRegistry spells out the registry and the path that a node assumes for a short name, as it asks a mirror for those.
func withRegistry(image string) string {
	registry, path, nested := strings.Cut(image, "/")
	if !nested || !strings.ContainsAny(registry, ".:") && registry != "localhost" {
		registry, path = "docker.io", image
	}
	if registry == "docker.io" && !strings.Contains(path, "/") {
		path = "library/" + path
	}
	return registry + "/" + path
}

// inventoryNotes says what the list cannot know.
func inventoryNotes(s spec.Spec) (notes []string) {
	if !talos.KnowsImagesOf(s.Talos.Version) {
		notes = append(notes, "Talos "+s.Talos.Version+" is newer than this Furrow; check etcd, CoreDNS and pause against that release's `talosctl image default`")
	}
	if s.Talos.Schematic == "" {
		notes = append(notes, "no disk image is listed, as talos.schematic is unset")
	}
	if s.Addons.GitOps.Type == spec.Flux {
		notes = append(notes, "Flux's controllers are not listed: its operator chooses their images, under ghcr.io/fluxcd")
	}
	return notes
}

func (list *inventory) lines() (lines []string) {
	add := func(kind string, words ...string) {
		lines = append(lines, view.Clean(fmt.Sprintf("%-9s %s", kind, strings.Join(words, " "))))
	}
	for _, image := range list.Images {
		add("image", image)
	}
	for _, chart := range list.Charts {
		add("chart", chart.Addon, chart.Repository, chart.Name, chart.Version)
	}
	for _, manifest := range list.Manifests {
		add("manifest", manifest.Addon, manifest.URL)
	}
	if list.DiskImage != "" {
		add("disk", list.DiskImage)
	}
	return lines
}
