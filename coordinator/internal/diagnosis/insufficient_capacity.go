package diagnosis

import (
	"strings"

	"github.com/furrow-dev/furrow/coordinator/internal/finding"
	"github.com/furrow-dev/furrow/harvester"
)

// InsufficientCapacity is raised when Harvester's hosts, or the namespace's quota, lack room.
const InsufficientCapacity finding.Code = "InsufficientCapacity"

func insufficientCapacity() Rule {
	return Rule{Code: InsufficientCapacity, Check: func(in Input) []Suspicion {
		var found []Suspicion
		check := in.check()
		for _, shortfall := range check.Shortfalls {
			f := finding.Finding{
				Severity: finding.Blocker, Subject: string(shortfall.Resource), Summary: shortfall.Message,
				Remedy: "Free some on Harvester, or ask for less in the cluster file.",
			}
			if len(shortfall.Machines) > 0 {
				f.Evidence = []finding.Evidence{finding.Seen(sourceHarvester, check.CheckedAt, "no room for %s", strings.Join(shortfall.Machines, ", "))}
			}
			if shortfall.Quota != "" {
				f.Subject = "quota " + shortfall.Quota + " " + f.Subject
				f.Remedy = "Raise the namespace's quota, which counts each VM's overhead too, or ask for less in the cluster file."
			}
			if shortfall.Degraded {
				f.Severity, f.Remedy = finding.Warning, "Add hosts or disk to Harvester, or use a storage class with fewer replicas."
			}
			found = append(found, Suspicion{Finding: f})
		}
		for _, node := range in.Nodes {
			if in.Harvester.Synced && node.VM.Ours && !node.VM.Running && node.VM.Reason == harvester.ReasonQuota {
				found = append(found, Suspicion{Scope: node.Name, Finding: finding.Finding{
					Severity: finding.Blocker, Subject: node.Name, Summary: "Harvester stopped the VM for lack of quota",
					Evidence: []finding.Evidence{finding.Seen(sourceHarvester, in.Harvester.ObservedAt, "%s", node.VM.Message)},
					Remedy:   "Raise the namespace's quota, then start the VM in Harvester: it does not restart by itself.",
				}})
			}
		}
		return found
	}}
}
