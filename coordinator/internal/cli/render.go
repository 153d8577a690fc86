package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"
	"github.com/spf13/cobra"
	"sigs.k8s.io/yaml"

	"github.com/furrow-dev/furrow/coordinator/internal/addons"
	"github.com/furrow-dev/furrow/coordinator/internal/mask"
	"github.com/furrow-dev/furrow/coordinator/internal/record"
	"github.com/furrow-dev/furrow/coordinator/internal/situation"
	"github.com/furrow-dev/furrow/coordinator/internal/snapshot"
	"github.com/furrow-dev/furrow/coordinator/internal/spec"
	"github.com/furrow-dev/furrow/coordinator/internal/statedir"
	"github.com/furrow-dev/furrow/coordinator/internal/talos"
	"github.com/furrow-dev/furrow/coordinator/internal/view"
	"github.com/furrow-dev/furrow/coordinator/internal/world"
	"github.com/furrow-dev/furrow/harvester"
)

// The parts that render prints.
const (
	partConfigs = "machine-configs"
	partVMs     = "vms"
	partAddons  = "addons"
)

// rendering is what render prints, with secrets masked.
type rendering struct {
	MachineConfigs []renderedNode  `json:"machineConfigs,omitempty"`
	VMs            []renderedNode  `json:"vms,omitempty"`
	Addons         []renderedAddon `json:"addons,omitempty"`
}

type renderedNode struct {
	Node string `json:"node"`
	YAML string `json:"yaml"`
}

type renderedAddon struct {
	Name      string `json:"name"`
	Namespace string `json:"namespace"`
	Origin    string `json:"origin"`
	// Values is absent for a plain manifest. Flux's are its FluxInstance's spec.
	Values json.RawMessage `json:"values,omitempty"`
}

func (a *app) renderCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "render -f FILE",
		Short: "Print the machine configs, VMs and Helm values that a cluster file gives, with secrets masked",
		Long: "Print the machine configs, VMs and Helm values that a cluster file gives. It contacts nothing.\n" +
			"Secrets are masked by their names and shapes, so read the output before you share it.",
		Example: "  furrow render -f cluster.yaml\n  furrow render -f cluster.yaml --only machine-configs --node demo-cp-0",
		Args:    cobra.NoArgs,
	}
	path, output := fileFlag(command), formatFlag(command)
	only := command.Flags().String("only", "", "print one part: machine-configs, vms or addons")
	node := command.Flags().String("node", "", "print only this node's machine config and VM")
	command.RunE = a.run(func(ctx context.Context, _ statedir.Root, _ []string) error {
		if !slices.Contains([]string{"", partConfigs, partVMs, partAddons}, *only) {
			return badInput("--only %s: use %s, %s or %s", *only, partConfigs, partVMs, partAddons)
		}
		if *only == partAddons && *node != "" {
			return badInput("--node: addons belong to no node; leave out --node or --only")
		}
		file, err := a.loadFile(*path)
		if err != nil {
			return err
		}
		rendered, err := render(ctx, file, *only, *node)
		if err != nil {
			return err
		}
		if *only != partAddons {
			fmt.Fprintln(a.Err, "note: what `furrow up` makes or learns has stand-ins here: the cluster's UID and what comes from it "+
				"(UUIDs, MACs that the file does not give), addresses from DHCP, the image's storage class, and Furrow's own images")
		}
		if *output == formatJSON {
			return printJSON(a.Out, rendered)
		}
		return rendered.print(a.Out)
	})
	return command
}

func render(ctx context.Context, file spec.File, only, node string) (r rendering, err error) {
	// A fixed UID makes the output the same each time.
	planned := record.Record{UID: uuid.Nil.String(), Owner: harvester.OwnerWorkstation}.WithSpec(file.Spec)
	s := situation.New(planned, snapshot.Snapshot{}, time.Time{})
	if node != "" {
		if s.Node(node).Name == "" {
			return r, badInput("--node %s: the cluster has no such node; its first is %s", node, s.Nodes[0].Name)
		}
		s.Nodes = []situation.Node{s.Node(node)}
	}
	wanted := func(part string) bool { return err == nil && (only == "" || only == part) }
	if wanted(partConfigs) {
		r.MachineConfigs, err = renderConfigs(ctx, s, file.Contents)
	}
	if wanted(partVMs) {
		r.VMs, err = renderVMs(s)
	}
	if wanted(partAddons) && node == "" {
		r.Addons, err = renderAddons(ctx, file)
	}
	return r, err
}

func renderConfigs(ctx context.Context, s *situation.Situation, files spec.Files) ([]renderedNode, error) {
	preview, err := talos.NewPreview(ctx, s.Spec, files)
	if err != nil {
		return nil, err
	}
	rendered := make([]renderedNode, len(s.Nodes))
	for i, node := range s.Nodes {
		config, err := preview.MachineConfig(node.Node, node.Record.MAC)
		if err != nil {
			return nil, err
		}
		rendered[i] = renderedNode{node.Name, string(config)}
	}
	return rendered, nil
}

// renderVMs masks nothing, as a VM holds no secret.
func renderVMs(s *situation.Situation) ([]renderedNode, error) {
	manifests, err := world.RenderVMs(s)
	if err != nil {
		return nil, err
	}
	rendered := make([]renderedNode, len(manifests))
	for i, manifest := range manifests {
		rendered[i] = renderedNode{s.Nodes[i].Name, string(manifest)}
	}
	return rendered, nil
}

// loadedAddons plans the file's addons, with their local files read in.
func loadedAddons(ctx context.Context, file spec.File) ([]addons.Addon, error) {
	planned, err := addons.Plan(file.Spec)
	for i := 0; err == nil && i < len(planned); i++ {
		planned[i], err = planned[i].Load(ctx, file.Contents)
	}
	return planned, err
}

func renderAddons(ctx context.Context, file spec.File) ([]renderedAddon, error) {
	planned, err := loadedAddons(ctx, file)
	if err != nil {
		return nil, err
	}
	rendered := make([]renderedAddon, len(planned))
	for i, addon := range planned {
		rendered[i] = renderedAddon{Name: addon.Name, Namespace: addon.Namespace, Origin: mask.Line(addon.Origin())}
		if !addon.IsChart() && addon.Values == nil {
			continue
		}
		if rendered[i].Values, err = mask.JSON(addon.Values); err != nil {
			return nil, fmt.Errorf("render the values of %s: %w", addon.Name, err)
		}
		if string(rendered[i].Values) == "null" {
			rendered[i].Values = []byte("{}")
		}
	}
	return rendered, nil
}

// print writes one stream of YAML documents, with a comment before each node's and addon's.
func (r rendering) print(out io.Writer) error {
	var text strings.Builder
	section := func(title, body string) {
		fmt.Fprintf(&text, "---\n# %s\n%s", view.Clean(title), strings.TrimPrefix(body, "---\n"))
	}
	for _, config := range r.MachineConfigs {
		section("Machine config of "+config.Node, config.YAML)
	}
	for _, vm := range r.VMs {
		section("VM of "+vm.Node, vm.YAML)
	}
	for _, addon := range r.Addons {
		var values []byte
		if addon.Values != nil {
			var err error
			if values, err = yaml.JSONToYAML(addon.Values); err != nil {
				return fmt.Errorf("render the values of %s: %w", addon.Name, err)
			}
		}
		section(fmt.Sprintf("Addon %s, in namespace %s: %s", addon.Name, addon.Namespace, addon.Origin), string(values))
	}
	_, err := io.WriteString(out, text.String())
	return err
}
