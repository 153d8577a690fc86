package diagnosis

import (
	"github.com/furrow-dev/furrow/coordinator/internal/finding"
)

// StorageOnSystemDisk is raised when Longhorn has no data disk anywhere.
const StorageOnSystemDisk finding.Code = "StorageOnSystemDisk"

func storageOnSystemDisk() Rule {
	return Rule{Code: StorageOnSystemDisk, Check: func(in Input) []Suspicion {
		nodes := in.StorageNodes()
		if len(nodes) == 0 || len(nodes[0].Volumes) > 0 {
			return nil
		}
		return []Suspicion{{Finding: finding.Finding{
			Severity: finding.Warning, Subject: in.Record.Name(),
			Summary:  "Longhorn keeps its volumes on the system disks, which they can fill",
			Evidence: []finding.Evidence{{Source: "cluster file", Fact: "no node that takes workloads has extraDisks"}},
			Remedy:   "Before building a production cluster, add extraDisks to the workers, or to the control plane of a single node.",
		}}}
	}}
}
