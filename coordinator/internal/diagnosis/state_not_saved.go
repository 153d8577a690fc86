package diagnosis

import (
	"time"

	"github.com/furrow-dev/furrow/coordinator/internal/finding"
	"github.com/furrow-dev/furrow/harvester"
)

// StateNotSaved is raised while the record cannot be written.
const StateNotSaved finding.Code = "StateNotSaved"

func stateNotSaved() Rule {
	return Rule{Code: StateNotSaved, HoldOff: 3 * time.Second, Check: func(in Input) []Suspicion {
		if in.Local.StoreError == "" {
			return nil
		}
		remedy := "Free space on the disk of the state directory, or make it writable. The run then goes on."
		if in.Local.Side == harvester.OwnerCluster {
			remedy = "Check that the Kubernetes API accepts writes and that the FurrowCluster resource still exists."
		}
		return []Suspicion{{Finding: finding.Finding{
			Severity: finding.Blocker, Subject: in.Record.Name(), Remedy: remedy,
			Summary:  "the record cannot be saved, so no new action starts; what was saved before is intact",
			Evidence: []finding.Evidence{finding.Seen("coordinator", in.Now, "%s", in.Local.StoreError)},
		}}}
	}}
}
