package diagnosis

import (
	"maps"
	"slices"

	"github.com/furrow-dev/furrow/coordinator/internal/finding"
)

// UnrecordedVM is raised for a VM that carries the cluster's UID and that the record lacks.
const UnrecordedVM finding.Code = "UnrecordedVM"

func unrecordedVM() Rule {
	return Rule{Code: UnrecordedVM, Check: func(in Input) []Suspicion {
		var found []Suspicion
		for _, name := range slices.Sorted(maps.Keys(in.Harvester.VMs)) {
			if node, recorded := in.Record.Nodes[name]; recorded && !node.Removed || !in.Harvester.VMs[name].Ours {
				continue
			}
			found = append(found, Suspicion{Finding: finding.Finding{
				Severity: finding.Warning, Subject: name,
				Summary:  "this VM is the cluster's, but the record does not list it; it is left alone",
				Evidence: []finding.Evidence{finding.Seen(sourceHarvester, in.Harvester.ObservedAt, "it is labelled with the cluster's UID")},
				Remedy:   "The record is older than the cluster. Raise the replicas in the cluster file to take the VM in again.",
			}})
		}
		return found
	}}
}
