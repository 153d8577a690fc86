package world

import (
	"context"

	"github.com/furrow-dev/furrow/coordinator/internal/addons"
	"github.com/furrow-dev/furrow/coordinator/internal/outbound"
	"github.com/furrow-dev/furrow/coordinator/internal/situation"
	"github.com/furrow-dev/furrow/coordinator/internal/steps"
)

func (w *World) install(ctx context.Context, s *situation.Situation, addon addons.Addon) error {
	addon, err := w.loadAddon(ctx, s, addon)
	if err != nil {
		return err
	}
	return w.installer.Install(ctx, addon, addons.Facts{
		VIPLink: commonLink(s.ControlPlanes()), Image: s.Harvester.Image.Name, HarvesterKubeconfig: w.Secrets.HarvesterKubeconfig,
	})
}

func (w *World) prove(ctx context.Context, s *situation.Situation, addon addons.Addon) error {
	return w.installer.Prove(ctx, addon, steps.AddonChanged(s, addon))
}

func (w *World) fetchChart(ctx context.Context, s *situation.Situation, addon addons.Addon) error {
	addon, err := w.loadAddon(ctx, s, addon)
	if err != nil {
		return err
	}
	return w.installer.Fetch(ctx, addon)
}

// loadAddon reads the addon's local files, and has downloads follow the present spec's proxy and roots.
func (w *World) loadAddon(ctx context.Context, s *situation.Situation, addon addons.Addon) (addons.Addon, error) {
	transport, err := outbound.Transport(ctx, s.Spec, w.Files)
	if err != nil {
		return addon, err
	}
	w.installer.UseTransport(transport)
	return addon.Load(ctx, w.Files)
}

// commonLink is the name of the link that has each node's MAC, or empty unless all known ones agree.
func commonLink(nodes []situation.Node) string {
	name := ""
	for _, node := range nodes {
		for _, link := range node.Talos.Links {
			if link.MAC != node.Record.MAC {
				continue
			}
			if name != "" && name != link.Name {
				return ""
			}
			name = link.Name
		}
	}
	return name
}
