package diagnosis

import (
	"cmp"
	"fmt"
	"time"

	"github.com/furrow-dev/furrow/coordinator/internal/finding"
	"github.com/furrow-dev/furrow/coordinator/internal/situation"
	"github.com/furrow-dev/furrow/coordinator/internal/steps"
)

// VMNotStarting is raised for a VM that does not run, before its node has a config.
const VMNotStarting finding.Code = "VMNotStarting"

func vmNotStarting() Rule {
	causes := []finding.Code{HarvesterUnreachable, HarvesterUnauthorized, ImageNotFound, ImageNotBootable, ImageImportFailed, InsufficientCapacity}
	// A healthy start shows a missing or unbound claim for as long as its disk is being cloned.
	return Rule{Code: VMNotStarting, HoldOff: 3 * time.Minute, CausedBy: causes, Check: func(in Input) []Suspicion {
		var found []Suspicion
		for _, node := range in.Nodes {
			if !in.Harvester.Synced || node.VM.Running || in.Record.Done(steps.Config.Of(node.Name)) {
				continue
			}
			switch {
			case node.VM.Ours:
				found = append(found, Suspicion{Scope: node.Name, Finding: notStarting(node, in.Harvester.ObservedAt)})
			case !node.HasVM && in.Record.Done(steps.VM.Of(node.Name)):
				found = append(found, Suspicion{Scope: node.Name, Certain: true, Finding: finding.Finding{
					Severity: finding.Blocker, Subject: node.Name, Summary: "somebody deleted the VM before it was configured",
					Evidence: []finding.Evidence{finding.Seen(sourceHarvester, in.Harvester.ObservedAt, "no VM has that name")},
					Remedy:   fmt.Sprintf("Run `furrow destroy %s`, and build the cluster again.", in.Record.Name()),
				}})
			}
		}
		return found
	}}
}

func notStarting(node situation.Node, seenAt time.Time) finding.Finding {
	vm := node.VM
	f := finding.Finding{Severity: finding.Blocker, Subject: node.Name, WaitingHelps: true}
	switch vm.Status {
	case "ErrorPvcNotFound":
		f.Summary, f.Remedy = "a disk's claim is missing", "Check the image, and the logs of Harvester's controller, which makes the claims."
	case "ErrorUnschedulable", "WaitingForVolumeBinding":
		f.Summary, f.Remedy = "no host takes the VM", "Free or uncordon a host that carries the network, or mend the claim that the evidence names."
	case "CrashLoopBackOff":
		f.Summary, f.Remedy = "the VM stops each time it starts", "Read the logs of its virt-launcher pod on Harvester."
	case "Stopped":
		f.Summary, f.Remedy, f.WaitingHelps = "the VM is stopped", "Start it in Harvester.", false
	default:
		f.Summary, f.Remedy = "the VM does not get as far as running", "Mend what the events name. A disk that does not attach shows in Longhorn's own page on Harvester."
	}
	// A condition is current, and an event may be about an earlier obstacle.
	if vm.Message != "" {
		f.Summary += ": " + vm.Message
	} else if len(vm.Events) > 0 {
		f.Summary += ": " + vm.Events[0].Message
	}
	f.Evidence = append(f.Evidence, finding.Seen(sourceHarvester, seenAt, "its status is %s: %s",
		cmp.Or(vm.Status, "empty"), cmp.Or(vm.Message, "no condition says why")))
	for _, event := range vm.Events {
		f.Evidence = append(f.Evidence, finding.Seen(sourceHarvester, event.At, "%s %s, %s: %s", event.Kind, event.Name, event.Reason, event.Message))
	}
	return f
}
