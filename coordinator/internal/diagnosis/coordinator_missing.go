package diagnosis

import (
	"fmt"

	"github.com/furrow-dev/furrow/coordinator/internal/finding"
	"github.com/furrow-dev/furrow/coordinator/internal/steps"
	"github.com/furrow-dev/furrow/harvester"
)

// CoordinatorMissing is raised by a workstation that finds no coordinator in a cluster that owns itself.
const CoordinatorMissing finding.Code = "CoordinatorMissing"

func coordinatorMissing() Rule {
	return Rule{Code: CoordinatorMissing, Check: func(in Input) []Suspicion {
		if in.Owns() || in.Record.Owner != harvester.OwnerCluster || in.Standby.Answering || in.Standby.Error == "" {
			return nil
		}
		// A lone control plane takes its coordinator with it when a roll restarts it.
		if planes := in.ControlPlanes(); len(planes) == 1 && in.disturbed(planes[0]) {
			return nil
		}
		f := finding.Finding{
			Severity: finding.Blocker, Subject: in.Record.Name(),
			Summary:  "the cluster owns itself, but no coordinator in it answers; this is the workstation's own view",
			Evidence: []finding.Evidence{finding.Seen("coordinator", in.Standby.ObservedAt, "%s", in.Standby.Error)},
			Remedy:   fmt.Sprintf("Look at its pods: `kubectl -n %s get pods`. A new leader needs a working Kubernetes API.", steps.Namespace),
		}
		if pods, known := in.Kubernetes.Workloads[steps.CoordinatorWorkload]; known {
			f.Evidence = append(f.Evidence,
				finding.Seen("kubernetes", in.Kubernetes.ObservedAt, "%d of its %d pods are ready", pods.Ready, pods.Desired))
		}
		f.Evidence = append(f.Evidence, in.podEvidence(in.podsOf(coordinatorOwner))...)
		return []Suspicion{{Finding: f}}
	}}
}
