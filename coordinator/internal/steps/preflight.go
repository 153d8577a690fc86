package steps

import (
	"fmt"
	"slices"

	"github.com/furrow-dev/furrow/coordinator/internal/addons"
	"github.com/furrow-dev/furrow/coordinator/internal/situation"
	"github.com/furrow-dev/furrow/coordinator/internal/spec"
	"github.com/furrow-dev/furrow/harvester"
)

// preflightStep finds out, before any VM exists, whatever can be known then.
func preflightStep(planned []addons.Addon) Step {
	return Step{Kind: Preflight, Decide: func(s *situation.Situation) Verdict {
		var (
			awaited []string
			actions []Action
		)
		if obstacle := harvesterObstacle(s.Spec, s.Preflight); obstacle != "" {
			awaited = append(awaited, obstacle)
			actions = append(actions, Action{Verb: CheckHarvester})
		}
		for _, addon := range planned {
			if fetch := (Action{FetchChart, addon.Name}); addon.Chart.Name != "" && !fetch.In(s).Succeeded {
				awaited = append(awaited, "chart "+addon.Name)
				actions = append(actions, fetch)
			}
		}
		if len(awaited) == 0 {
			return done()
		}
		return Verdict{WaitingFor: list(awaited), Actions: actions}
	}}
}

// harvesterObstacle names the first thing that the check found lacking, or is empty.
func harvesterObstacle(wanted spec.Spec, p *harvester.Preflight) string {
	switch {
	case p == nil || p.Failure != nil:
		return "Harvester to answer"
	case p.NamespaceMissing:
		return "namespace " + wanted.ProviderConfig.Harvester.Namespace
	case len(p.MissingRights) > 0:
		return "rights on Harvester"
	case len(p.Foreign) > 0:
		return fmt.Sprintf("the name %s to be free", p.Foreign[0].Name)
	case !p.Network.Found || !p.Network.Ready || p.Network.StorageNetwork:
		return "network " + wanted.ProviderConfig.Harvester.NetworkName
	case wanted.Network.VIP.IsValid() && p.Network.CIDR.IsValid() && !p.Network.CIDR.Contains(wanted.Network.VIP):
		return "a VIP on the nodes' network"
	case !p.Image.Found || p.Image.ISO || p.Image.Compressed || p.Image.Failed:
		return "a bootable image"
	case !p.Image.Imported:
		return fmt.Sprintf("image %s to import (%d%%)", p.Image.Name, p.Image.Progress)
	case len(p.SmallRoots) > 0:
		return "root disks that hold the image"
	case len(p.UnknownClasses) > 0:
		return "the data disks' storage class"
	case slices.ContainsFunc(p.Shortfalls, func(s harvester.Shortfall) bool { return !s.Degraded }):
		return "room on Harvester"
	case len(p.Refusals) > 0:
		return "Harvester to accept a dry run"
	}
	return ""
}
