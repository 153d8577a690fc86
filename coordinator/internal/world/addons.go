package world

import (
	"context"

	"github.com/furrow-dev/furrow/coordinator/internal/addons"
	"github.com/furrow-dev/furrow/coordinator/internal/situation"
)

func (w *World) install(ctx context.Context, s *situation.Situation, addon addons.Addon) error {
	return w.installer.Install(ctx, addon, addons.Facts{VIPLink: commonLink(s.ControlPlanes())})
}

func (w *World) prove(ctx context.Context, _ *situation.Situation, addon addons.Addon) error {
	return w.installer.Prove(ctx, addon)
}

func (w *World) fetchChart(ctx context.Context, _ *situation.Situation, addon addons.Addon) error {
	return w.installer.Fetch(ctx, addon)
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
