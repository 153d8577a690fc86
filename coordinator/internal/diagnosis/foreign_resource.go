package diagnosis

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/furrow-dev/furrow/coordinator/internal/finding"
	"github.com/furrow-dev/furrow/harvester"
)

// ForeignResource is raised for a VM, disk or Lease that has one of our names and is not ours.
const ForeignResource finding.Code = "ForeignResource"

func foreignResource() Rule {
	return Rule{Code: ForeignResource, Check: func(in Input) []Suspicion {
		foreign, seenAt := slices.Clone(in.check().Foreign), in.check().CheckedAt
		if len(foreign) == 0 && in.Harvester.Synced {
			seenAt = in.Harvester.ObservedAt
			for _, node := range in.Nodes {
				if node.HasVM && !node.VM.Ours {
					owner := "whoever made it with " + cmp.Or(node.VM.Creator, "an unknown tool")
					foreign = append(foreign, harvester.Foreign{Kind: "VirtualMachine", Name: node.Name, OwnerUID: node.VM.OwnerUID, Owner: owner})
				}
			}
		}
		if len(foreign) == 0 {
			return nil
		}
		f := finding.Finding{
			Severity: finding.Blocker, Subject: foreign[0].Name,
			Summary: fmt.Sprintf("%s %s has a name that this cluster needs, and is not ours; it is neither used nor deleted", foreign[0].Kind, foreign[0].Name),
			Remedy:  "Give this cluster another name or namespace, or have the owner remove it.",
		}
		for _, object := range foreign {
			f.Evidence = append(f.Evidence, finding.Seen(sourceHarvester, seenAt, "%s %s belongs to %s", object.Kind, object.Name, object.Owner))
		}
		builtByFurrow := slices.ContainsFunc(foreign, func(o harvester.Foreign) bool { return o.OwnerUID != "" && o.OwnerUID != in.Record.UID })
		if builtByFurrow && in.Record.Revision == 0 {
			f.Summary = fmt.Sprintf("Furrow has already built a cluster %s here, and this state directory has no record of it; no new secrets were kept",
				in.Record.Name())
			f.Remedy = "Pass the --state-dir that built it, or run `furrow state import FILE`. If it has pivoted, " +
				"`furrow state import --kubeconfig FILE` gets the record from the cluster itself."
		}
		return []Suspicion{{Finding: f}}
	}}
}
