package diagnosis

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/furrow-dev/furrow/coordinator/internal/finding"
	"github.com/furrow-dev/furrow/coordinator/internal/steps"
)

// VMRefused is raised for a VM that Harvester will not, or could not, create as it is asked for.
const VMRefused finding.Code = "VMRefused"

func vmRefused() Rule {
	causes := []finding.Code{
		HarvesterUnauthorized, NamespaceNotFound, NetworkNotFound, ImageNotFound, ImageNotBootable, ForeignResource, InsufficientCapacity,
	}
	return Rule{Code: VMRefused, CausedBy: causes, Check: func(in Input) []Suspicion {
		var found []Suspicion
		check := in.check()
		add := func(subject, summary, remedy string, evidence finding.Evidence) {
			found = append(found, Suspicion{Finding: finding.Finding{
				Severity: finding.Blocker, Subject: subject, Summary: summary, Remedy: remedy, Evidence: []finding.Evidence{evidence},
			}})
		}
		if len(check.SmallRoots) > 0 {
			const gib = 1 << 30
			add("diskGB", "the root disk is smaller than the image on "+strings.Join(check.SmallRoots, ", "),
				fmt.Sprintf("Set diskGB to %d or more.", (check.Image.VirtualSizeBytes+gib-1)/gib),
				finding.Seen(sourceHarvester, check.CheckedAt, "the image's virtual size is %d bytes", check.Image.VirtualSizeBytes))
		}
		for _, class := range check.UnknownClasses {
			name := cmp.Or(class.Name, "marked as the default")
			add("storageClass "+class.Name, fmt.Sprintf("Harvester has no storage class %s; %s", name, nearest(class.Nearest)),
				"Set the data disks' storageClass to one that exists.", finding.Seen(sourceHarvester, check.CheckedAt, "the class was not found"))
		}
		for _, taken := range check.TakenMACs {
			add(taken.Machine, fmt.Sprintf("VM %s has the MAC %s already", taken.VM, taken.MAC),
				"Give the node another MAC in the cluster file, or delete that VM.",
				finding.Seen(sourceHarvester, check.CheckedAt, "%s has an interface with that MAC", taken.VM))
		}
		if len(found) == 0 && len(check.Refusals) > 0 {
			add(check.Refusals[0].Machine, "Harvester refuses a dry run of creating the VM", "Fix what the refusal names.",
				finding.Seen(sourceHarvester, check.CheckedAt, "%s", check.Refusals[0].Message))
		}
		for _, node := range in.Nodes {
			if attempt := (steps.Action{Verb: steps.CreateVM, Subject: node.Name}).In(in.Situation); attempt.Permanent && !node.HasVM {
				add(node.Name, "the VM could not be created, and that is not tried again", "Fix what the refusal names, and run `furrow up` again.",
					finding.Seen(sourceHarvester, attempt.EndedAt, "%s", attempt.Error))
			}
		}
		return found
	}}
}
