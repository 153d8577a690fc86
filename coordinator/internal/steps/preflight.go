package steps

import (
	"fmt"
	"slices"

	"github.com/furrow-dev/furrow/coordinator/internal/addons"
	"github.com/furrow-dev/furrow/coordinator/internal/situation"
	"github.com/furrow-dev/furrow/harvester"
)

// ImportImage has no subject. It writes, but needs no Lease: the image belongs to no cluster.
const ImportImage Verb = "import-image"

// preflightStep finds out, before any VM exists, whatever can be known then.
func preflightStep(planned []addons.Addon) Step {
	return Step{Kind: Preflight, Decide: func(s *situation.Situation) Verdict {
		var (
			awaited []string
			actions []Action
		)
		// Nothing is imported for a cluster that could not be made anyway.
		if obstacle := harvesterObstacle(s); obstacle != "" {
			awaited, actions = []string{obstacle}, []Action{{Verb: CheckHarvester}}
		} else if image := s.Preflight.Image; !image.Imported {
			verdict := awaitImage(image)
			awaited, actions = []string{verdict.WaitingFor}, verdict.doing(CheckHarvester, "").Actions
		}
		for _, addon := range planned {
			if fetch := (Action{FetchChart, addon.Name}); addon.NeedsFetch() && !fetch.In(s).Succeeded {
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

// AwaitsOnlyImage reports whether preflight has found nothing lacking but the image's import.
func AwaitsOnlyImage(s *situation.Situation, preflight Status) bool {
	fetching := slices.ContainsFunc(preflight.Actions, func(a Action) bool { return a.Verb == FetchChart })
	return !fetching && harvesterObstacle(s) == "" && !s.Preflight.Image.Imported
}

func awaitImage(image harvester.Image) Verdict {
	if !image.Found {
		return wait("the import of image %s to begin", image.Name).doing(ImportImage, "")
	}
	return wait("image %s to import (%d%%)", image.Name, image.Progress)
}

// harvesterObstacle names the first thing that the check found lacking, other than an import, or is empty.
func harvesterObstacle(s *situation.Situation) string {
	wanted, p := s.Spec, s.Preflight
	if p == nil || p.Failure != nil {
		return "Harvester to answer"
	}
	switch dhcp, _ := s.DHCPProblem(p.DHCP); {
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
	case dhcp != "":
		return "Harvester's managed DHCP"
	case len(p.TakenMACs) > 0:
		return fmt.Sprintf("the MAC %s to be free", p.TakenMACs[0].MAC)
	case !p.Image.Found && !p.Image.Importable, p.Image.ISO, p.Image.Compressed, p.Image.Failed, s.IgnoresAddress(p.Image):
		return "a bootable image"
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
