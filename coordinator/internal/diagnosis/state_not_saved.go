package diagnosis

import (
	"time"

	"github.com/furrow-dev/furrow/coordinator/internal/finding"
	"github.com/furrow-dev/furrow/coordinator/internal/steps"
	"github.com/furrow-dev/furrow/harvester"
)

// StateNotSaved is raised while the record, or an image in the state directory, cannot be written.
const StateNotSaved finding.Code = "StateNotSaved"

func stateNotSaved() Rule {
	return Rule{Code: StateNotSaved, HoldOff: 3 * time.Second, Check: func(in Input) []Suspicion {
		summary, cause := "the record cannot be saved, so no new action starts; what was saved before is intact", in.Local.StoreError
		if cause == "" {
			summary, cause = "Furrow's images cannot be saved, so the steps that need them wait", imageBuildError(in)
		}
		if cause == "" {
			return nil
		}
		remedy := "Free space on the disk of the state directory, or make it writable. The run then goes on."
		if in.Local.Side == harvester.OwnerCluster {
			remedy = "Check that the Kubernetes API accepts writes and that the FurrowCluster resource still exists."
		}
		return []Suspicion{{Finding: finding.Finding{
			Severity: finding.Blocker, Subject: in.Record.Name(), Remedy: remedy,
			Summary:  summary,
			Evidence: []finding.Evidence{finding.Seen("coordinator", in.Now, "%s", cause)},
		}}}
	}}
}

func imageBuildError(in Input) string {
	if build, due := steps.ImageToBuild(in.Situation); due {
		return build.In(in.Situation).Error
	}
	return ""
}
